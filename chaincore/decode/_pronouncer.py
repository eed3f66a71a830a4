"""Finds the phones of a language model's word: in the lexicon, or else by spelling it."""

import math
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from chaincore._lexicon import WORD_START, Slot, Speller, Symbol, TokenSpeller

Labels: TypeAlias = tuple[int, ...]  # of phones

_NOT_WORDS = ("<s>", "</s>", "<eps>")


class Entry(NamedTuple):
    word: Symbol
    costs: dict[Labels, float]  # of each of its pronunciations


class Pronouncer:
    def __init__(self, speller: Speller) -> None:
        self._speller = speller
        self._token_speller = TokenSpeller(speller.phones)
        # An ARPA file holds text, where words and phones may be integer ids.
        self.lexicon_words = {str(word): word for word in speller.lexicon or ()}
        self._labels = {str(phone): label for label, phone in enumerate(speller.phones, 1)}
        self._marks_word_starts = any(token.startswith(WORD_START) for token in self._labels)
        between = ways_of(speller.separators[1])
        # Whether the tokens themselves show where a word ends.
        self.parts_words = self._marks_word_starts or () not in between

    def entry(self, text: str) -> Entry | None:
        """None if the word cannot be said."""
        if text in _NOT_WORDS:
            return None
        if self._speller.lexicon is not None:
            word = self.lexicon_words.get(text)
            return None if word is None else Entry(word, _costs(self._speller.word_slot(word)))
        if self._marks_word_starts and WORD_START in text:
            raise ValueError(
                f"{text!r} is a piece of a word; for a language model of pieces, "
                "give a lexicon in which each spells itself"
            )
        if not self.parts_words and (label := self._labels.get(text)):
            return Entry(self._speller.phones[label - 1], {(label,): 0.0})  # a model of tokens
        costs = self._spell(text)
        return Entry(text, costs) if costs else None

    def _spell(self, text: str) -> dict[Labels, float]:
        """As in training if that is possible, and else in the tokens' own case and pieces."""
        if not self._marks_word_starts:
            with suppress(ValueError):
                return _costs(self._speller.word_slot(text))
        try:
            spellings = self._token_speller.spellings(text)
        except ValueError:
            return {}
        return {tuple(self._labels[token] for token in tokens): 0.0 for tokens in spellings}


def ways_of(separator: Slot | None) -> list[Labels]:
    """What may come at the edges of an utterance, or between its words. `()` is nothing."""
    return [labels for labels, _ in separator.choices] if separator else [()]


def _costs(slot: Slot) -> dict[Labels, float]:
    """As in Kaldi, a word's likeliest pronunciation is free, so having several is no handicap."""
    best = max(share for _, share in slot.choices)
    return {labels: math.log(best / share) for labels, share in slot.choices}
