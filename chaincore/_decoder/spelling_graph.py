"""The graph of words that tokens spell, with no lexicon."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from chaincore._arrays import Ints
from chaincore._decoder.arpa import NgramModel
from chaincore._decoder.search_graph import BEGINS, CONTINUES, ENDS, SearchGraph, sequence_parts
from chaincore._decoder.spelling import Spelling
from chaincore._decoder.topology import topology_parts
from chaincore._decoder.vocabulary import language_parts, report_dropped, words_of
from chaincore._lexicon import WORD_START, Piece, Role, Speller, Symbol, Units, is_unspaced

# What each character costs in a word that the language model lacks.
_CHARACTER_COST = 1.5

_JOINS = {
    Role.CONTINUES: CONTINUES,
    Role.STARTS: BEGINS,
    Role.ENDS: CONTINUES | ENDS,
    Role.ALONE: BEGINS | ENDS,
    Role.SILENT: CONTINUES,
}


def spelling_graph(
    units: Units, speller: Speller, model: NgramModel | None, listed: Sequence[Symbol] | None
) -> SearchGraph:
    """Any spelling is a word, unless some are `listed`."""
    spelling = Spelling(list(speller.phones), speller.word_boundary, speller.silence)
    wanted = list(map(str, listed)) if listed is not None else words_of(model) if model else []
    if spelling.tokens.has_marks and (piece := next((w for w in wanted if WORD_START in w), None)):
        raise ValueError(
            f"{piece!r} is a piece of a word; for a language model of pieces, "
            "give a lexicon in which each spells itself"
        )
    if spelling.tokens.has_marks:
        spelling.expect(wanted)
    texts = {word: text for word in wanted if (text := spelling.text_of(word))}
    written = _written_forms(spelling, texts) if listed is None else {word: word for word in texts}
    texts = {word: text for word, text in texts.items() if word in written}
    if model or listed is not None:
        source = model.path if model and listed is None else "the list of words"
        report_dropped(source, [word for word in wanted if word not in texts], len(texts), None)
    spelling.take_case_of(texts)

    words: list[Symbol | None] = [None, *(spelling.ids.get(word, word) for word in texts)]
    language = language_parts(words, model)
    words = [written[word] if isinstance(word, str) else word for word in words]
    if listed is not None:
        language["word_costs"] += 0 if model else math.log(len(texts))
        language["word_costs"][0] = math.inf
    pieces = spelling.pieces
    # A lone mark of SentencePiece's has no text, but is a token like the others.
    pauses = [n for n, (text, role) in enumerate(pieces, 1) if not text and role != Role.STARTS]
    joins = _joins(spelling, texts.values())
    parts = {
        **topology_parts(units, len(pieces), pauses),
        **language,
        **sequence_parts("texts", [piece.text for piece in pieces]),
        **sequence_parts("spellings", [text.encode() for text in texts.values()]),
        "joins": joins,
        "character_cost": _character_cost(pieces, joins) if model else 0.0,
    }
    return SearchGraph("spelling", parts, words, model.ngrams if model else None, spelling)


def _written_forms(spelling: Spelling, known: Collection[str]) -> dict[str, str]:
    """An LM of raw text has "end.", whose stop no token says. It stands in if "end" is missing."""
    written, taken = {}, set(known)
    for word in known:
        bare, *others = spelling.spelled_parts(word)
        if others or bare == word:
            written[word] = word
        elif bare not in taken:
            written[word] = bare
            taken.add(bare)
    return written


def _character_cost(pieces: Sequence[Piece], joins: Ints) -> float:
    """Where nothing parts the words, a cheap unknown one would swallow its known neighbours."""
    free = {text for (text, _), how in zip(pieces, joins, strict=True) if how == BEGINS | CONTINUES}
    is_unparted = 2 * sum(piece.text in free for piece in pieces) > len(joins)
    return _CHARACTER_COST + (math.log(len(joins)) if is_unparted else 0)


def _joins(spelling: Spelling, known: Collection[str]) -> Ints:
    """Where the tokens do not show the ends of words, the known words may tell them."""
    pieces, parts_words = spelling.pieces, spelling.tokens.parts_words
    joins = [_JOINS[role] if text or role != Role.ENDS else BEGINS for text, role in pieces]
    if known and (parts_words or not all(map(spelling.is_token, known))):
        for place, (token, (text, role)) in enumerate(zip(spelling.phones, pieces, strict=True)):
            if parts_words:
                # WordPiece's bare tokens start a word, and BERT writes all Chinese in those.
                is_bare = not text.isascii() and role in (Role.CONTINUES, Role.STARTS)
                is_free = is_bare and is_unspaced(str(token)[0])
            else:
                is_free = bool(text) and isinstance(token, str) and len(token) == 1
            if is_free:
                joins[place] = BEGINS | CONTINUES
    return np.array(joins, np.int32)
