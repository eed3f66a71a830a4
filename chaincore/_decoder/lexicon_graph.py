"""The graph of a lexicon's words."""

import math
from collections.abc import Sequence

import numpy as np

from chaincore._decoder.arpa import NgramModel
from chaincore._decoder.search_graph import SearchGraph, sequence_parts
from chaincore._decoder.topology import topology_parts
from chaincore._decoder.vocabulary import (
    NOT_WORDS,
    UNKNOWN,
    language_parts,
    report_dropped,
    words_of,
)
from chaincore._lexicon import Speller, Symbol, Units


def lexicon_graph(
    units: Units,
    speller: Speller,
    model: NgramModel | None,
    listed: Sequence[Symbol] | None,
    *,
    has_loose_boundary: bool,
) -> SearchGraph:
    """With `has_loose_boundary`, a word boundary may repeat, and stand at the edges."""
    lexicon = speller.lexicon or {}
    # An ARPA file holds text, where words may be integer ids.
    entries = {str(word): word for word in lexicon if word not in NOT_WORDS}
    wanted = list(map(str, listed)) if listed is not None else words_of(model) if model else []
    renamed = _in_case_of(words_of(model) if model else wanted, entries)
    entries = renamed or entries
    chosen = {text: entries[text] for text in wanted if text in entries}
    if model or listed is not None:
        source = model.path if model and listed is None else "the list of words"
        report_dropped(source, [w for w in wanted if w not in entries], len(chosen), entries)

    _, between = speller.separators
    pause = next((way[0] for way, _ in between.choices if way), 0) if between else 0
    words: list[Symbol] = []
    ways, pronounced, costs = [], [], []
    # A lexicon that is no dict is all that a Vosk model's HCLr.fst can say. As in Vosk, the
    # language model chooses among its words, of which there may be half a million.
    takes_all = listed is None and (model is None or isinstance(lexicon, dict))
    for text, word in (entries if takes_all else chosen).items():
        choices = speller.word_slot(word).choices
        # The stand-ins for unknown words and for pauses would fill every pause.
        is_silence = speller.silence is not None and [way for way, _ in choices] == [(pause,)]
        is_unknown = word == speller.oov or str(word).lower() == UNKNOWN
        if text not in chosen and (is_silence or is_unknown):
            continue
        # As in Kaldi, the likeliest pronunciation is free, so having several is no handicap.
        best = max(share for _, share in choices)
        for labels, share in choices:
            ways.append(labels)
            pronounced.append(len(words))
            costs.append(math.log(best / share))
        words.append(text if renamed else word)
    if not words:
        raise ValueError("the lexicon has no word to recognise")

    is_boundary = bool(pause) and speller.silence is None
    parts = {
        **topology_parts(units, len(speller.phones), [pause] if pause else []),
        **language_parts(words, model),
        **sequence_parts("pronunciations", ways),
        "pronounced": np.array(pronounced, np.int32),
        "pronunciation_costs": np.array(costs, np.float32),
        "pause": pause,
        "pause_parts_words": is_boundary,
        "pause_at_edges": has_loose_boundary or not is_boundary,
        "pause_repeats": has_loose_boundary and is_boundary,
    }
    return SearchGraph("lexicon", parts, words, model.ngrams if model else None)


def _in_case_of(texts: Sequence[str], entries: dict[str, Symbol]) -> dict[str, Symbol]:
    """{text: word}, if the lexicon has most of these texts only in its own case; else empty."""
    as_written = sum(text in entries for text in texts)
    if 2 * as_written >= len(texts):
        return {}
    for fold, unfold in (str.lower, str.upper), (str.upper, str.lower):
        folded = {text: entries[fold(text)] for text in texts if fold(text) in entries}
        if len(folded) > 2 * as_written:
            return {unfold(text): word for text, word in entries.items()} | folded
    return {}
