"""The words that a decoder can recognise, and the phones of each."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from chaincore._atomic import FileName
from chaincore._errors import ChainWarning
from chaincore.prepare._speller import Slot, Speller
from chaincore.prepare._symbols import Symbol
from chaincore.prepare._token_spelling import WORD_START, TokenSpeller

Labels: TypeAlias = tuple[int, ...]  # of phones

_MOST_NAMED = 10
_NOT_WORDS = ("<s>", "</s>", "<eps>")
_UNKNOWN = "<unk>"  # nearly every language model has it, and few lexicons


class Vocabulary:
    """A word's label is its place in `words` plus 1."""

    def __init__(self, speller: Speller, *, boundary_at_edges: bool) -> None:
        self.words: list[Symbol] = []
        self.pronunciations: list[dict[Labels, float]] = []  # {phones: cost} for each word
        self.num_phones = len(speller.phones)
        # What may come at the edges of an utterance, and between its words; perhaps nothing.
        self.at_edges, self.between_words = map(_ways, speller.separators)
        self._has_boundary = () not in self.between_words
        if self._has_boundary and boundary_at_edges:
            self.at_edges = [(), *self.between_words]
        self.has_lexicon = speller.lexicon is not None
        self.has_pieces = False  # whether `words` are only pieces of words
        self._speller = speller
        self._token_speller = TokenSpeller(speller.phones)
        self._marks_word_starts = any(str(each).startswith(WORD_START) for each in speller.phones)
        self._parts_words = self._has_boundary or self._marks_word_starts
        # An ARPA file holds text, where a lexicon may have integer ids.
        self._lexicon_words = {str(word): word for word in speller.lexicon or ()}
        self._phone_labels = {str(phone): label for label, phone in enumerate(speller.phones, 1)}
        self._labels: dict[str, int] = {}

    def add(self, text: str) -> int | None:
        """The word's label, or None if the word cannot be said."""
        if text not in self._labels:
            if (found := self._pronounce(text)) is None:
                return None
            self._append(*found)
            self._labels[text] = len(self.words)
        return self._labels[text]

    def add_lexicon(self) -> None:
        for text in self._lexicon_words:
            self.add(text)

    def add_phones_as_words(self) -> None:
        """With neither a lexicon nor a language model, nothing else is known of the words."""
        self.has_pieces = self._parts_words
        for label, phone in enumerate(self._speller.phones, 1):
            if (label,) not in self.between_words:
                word = str(phone).replace(WORD_START, " ") if self.has_pieces else phone
                self._append(word, {(label,): 0.0})
            elif self._has_boundary:
                self._append(" ", {(label,): 0.0})
        if self._has_boundary:
            self.at_edges = self.between_words = [()]

    def report_dropped(self, dropped: Sequence[str], path: FileName) -> None:
        """Warns of a language model's words that cannot be said, and raises if none can."""
        dropped = [word for word in dropped if word.lower() != _UNKNOWN]
        if not self.has_lexicon:
            reason = "cannot be spelled with the graphs' characters, and there is no lexicon"
        else:
            reason = "are not in the lexicon"
        named = ", ".join(f"{word!r:.60}" for word in dropped[:_MOST_NAMED])
        if len(dropped) > _MOST_NAMED:
            named += ", ..."
        others = (other for word in dropped[:1000] for other in (word.lower(), word.upper()))
        if other := next(filter(self._lexicon_words.__contains__, others), None):
            named += f". Case matters: the lexicon has {other!r}"
        if not self.words:
            why = f": its {len(dropped)} words {reason}: {named}" if dropped else ""
            raise ValueError(f"{path} has no word to recognise{why}")
        if dropped:
            warnings.warn(
                f"{path}: dropped {len(dropped)} of its {len(dropped) + len(self.words)} words, "
                f"which {reason}: {named}",
                ChainWarning,
                stacklevel=4,
            )

    def _pronounce(self, text: str) -> tuple[Symbol, dict[Labels, float]] | None:
        if text in _NOT_WORDS:
            return None
        if self.has_lexicon:
            word = self._lexicon_words.get(text)
            return None if word is None else (word, _costs(self._speller.word_slot(word)))
        if self._marks_word_starts and WORD_START in text:
            raise ValueError(
                f"{text!r} is a piece of a word; for a language model of pieces, "
                "give a lexicon in which each spells itself"
            )
        if not self._parts_words and (label := self._phone_labels.get(text)):
            return self._speller.phones[label - 1], {(label,): 0.0}  # a language model of tokens
        ways = self._spell(text)
        return (text, ways) if ways else None

    def _spell(self, text: str) -> dict[Labels, float]:
        """As in training if that is possible, and else in the tokens' own case and pieces."""
        if not self._marks_word_starts:
            with suppress(ValueError):
                return _costs(self._speller.word_slot(text))
        try:
            spellings = self._token_speller.spellings(text)
        except ValueError:
            return {}
        return {tuple(self._phone_labels[token] for token in each): 0.0 for each in spellings}

    def _append(self, word: Symbol, pronunciations: dict[Labels, float]) -> None:
        self.words.append(word)
        self.pronunciations.append(pronunciations)


def _costs(slot: Slot) -> dict[Labels, float]:
    """As in Kaldi, a word's likeliest pronunciation is free, so having several is no handicap."""
    best = max(share for _, share in slot.choices)
    return {labels: math.log(best / share) for labels, share in slot.choices}


def _ways(separator: Slot | None) -> list[Labels]:
    return [labels for labels, _ in separator.choices] if separator else [()]
