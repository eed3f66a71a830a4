"""From a transcript to the phone sequences that it allows.

A phone's label is its place in the inventory plus 1.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

from chaincore.prepare._characters import CharacterSet
from chaincore.prepare._lexicon import Lexicon
from chaincore.prepare._pronunciation import shares
from chaincore.prepare._symbols import SPACE, Symbol, as_symbols, as_word, base_word
from chaincore.prepare._unknown_words import WordCount

Transcript: TypeAlias = str | Iterable[Any]
Transcripts: TypeAlias = Iterable[Transcript] | Mapping[Any, Transcript]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# How often the phone LM assumes that an optional silence is there.
_SILENCE_AT_EDGES = 0.8
_SILENCE_BETWEEN_WORDS = 0.2


class Slot(NamedTuple):
    """A stretch of a transcript that is said in one of several ways."""

    word: Symbol | None  # None between words
    choices: tuple[tuple[tuple[int, ...], float], ...]  # (labels, prior probability)


@dataclass(frozen=True)
class Speller:
    phones: tuple[Symbol, ...]
    lexicon: Lexicon | None
    silence: Symbol | None
    oov: Symbol | None

    def __post_init__(self) -> None:
        if len(self._labels) != len(self.phones):
            twice = next(p for i, p in enumerate(self.phones, 1) if self._labels[p] != i)
            raise ValueError(f"phones lists {twice!r} twice")
        if self.silence is not None and self.silence not in self._labels:
            raise ValueError(f"silence is {self.silence!r}, which is not one of the phones")
        if self.oov is not None and self.oov not in (self.lexicon or {}):
            raise ValueError(f"oov is {self.oov!r}, which is not a word of the lexicon")
        for word, pronunciations in (self.lexicon or {}).items():
            if not pronunciations or not all(pronunciations):
                raise ValueError(f"the word {word!r} has no phones")
            for pronunciation in pronunciations:
                self._to_labels(word, pronunciation)

    def slots(self, transcript: Transcript, count: WordCount) -> list[Slot]:
        """The words in order, and what may come before, between and after them.

        `count` is told of the words that the lexicon is asked for.
        """
        if self.lexicon is None:
            spelt = spell(transcript, spaces=self.silence is None)
            if isinstance(transcript, str):
                spelt = [(word, self._characters.regroup(letters)) for word, letters in spelt]
            words = [self._slot(word, [phones]) for word, phones in spelt]
        else:
            said = self._words_of(transcript, self.lexicon)
            words = [self._look_up(word, self.lexicon, count) for word in said]
            count.total += len(words)
        if self.silence is None:
            return words
        edge, between = self._silences
        slots = [edge]
        for word in words:
            slots += (word, between)
        slots[-1] = edge
        return slots

    def _words_of(self, transcript: Transcript, lexicon: Lexicon) -> Sequence[Symbol]:
        """An entry such as "ice cream" is used if it is one item, or if a part of it is unknown."""
        if self._most_parts == 1:
            return as_symbols(transcript)
        if isinstance(transcript, str | bytes) or not isinstance(transcript, Iterable):
            parts = as_symbols(transcript)
        else:
            parts = tuple(map(as_word, transcript))
        words, start = [], 0
        while start < len(parts):
            word, stop = parts[start], start + 1
            for end in range(start + 2, min(start + self._most_parts, len(parts)) + 1):
                phrase = " ".join(map(str, parts[start:end]))
                if phrase in lexicon and not all(part in lexicon for part in parts[start:end]):
                    word, stop = phrase, end
            words.append(word)
            start = stop
        return words

    def _look_up(self, word: Symbol, lexicon: Lexicon, count: WordCount) -> Slot:
        if word not in self._known_words:
            entry = base_word(word) if isinstance(word, str) and word not in lexicon else word
            if entry not in lexicon:
                if self.oov is None:
                    raise ValueError(f"the word {word!r} is not in the lexicon")
                count.unknown[word] += 1
                return self._look_up(self.oov, lexicon, count)
            self._known_words[word] = self._slot(entry, lexicon[entry])
        return self._known_words[word]

    def _slot(self, word: Symbol, pronunciations: Sequence[Sequence[Symbol]]) -> Slot:
        labels = (self._to_labels(word, each) for each in pronunciations)
        return Slot(word, tuple(zip(labels, shares(pronunciations), strict=True)))

    def _to_labels(self, word: Symbol, phones: Sequence[Symbol]) -> tuple[int, ...]:
        try:
            return tuple(map(self._labels.__getitem__, phones))
        except KeyError as error:
            (phone,) = error.args
            place = "" if phone == word else f", in {word!r},"
            raise ValueError(
                f"{phone!r}{place} is not one of the {len(self.phones)} phones"
            ) from None

    @cached_property
    def _labels(self) -> dict[Symbol | None, int]:
        return {phone: label for label, phone in enumerate(self.phones, 1)}

    @cached_property
    def _characters(self) -> CharacterSet:
        return CharacterSet(self.phones)

    @cached_property
    def _most_parts(self) -> int:
        return 1 + max((str(word).count(" ") for word in self.lexicon or ()), default=0)

    @cached_property
    def _known_words(self) -> dict[Symbol, Slot]:
        return {}

    @cached_property
    def _silences(self) -> list[Slot]:
        silence = (self._labels[self.silence],)
        return [
            Slot(None, (((), 1 - probability), (silence, probability)))
            for probability in (_SILENCE_AT_EDGES, _SILENCE_BETWEEN_WORDS)
        ]


def spell(transcript: Transcript, *, spaces: bool) -> list[tuple[Symbol, Sequence[Symbol]]]:
    """(word, phones) with no lexicon: a string's characters, or a sequence's own items."""
    if not isinstance(transcript, str):
        return [(token, (token,)) for token in as_symbols(transcript)]
    words = unicodedata.normalize("NFC", transcript).split()
    return [(word, (SPACE, *word) if spaces and i else word) for i, word in enumerate(words)]


def map_utterances(
    function: Callable[[_Item], _Result],
    utterances: Iterable[_Item] | Mapping[Any, _Item],
    argument: str,
) -> Iterator[_Result]:
    """Apply `function` to each item, so that an error names its utterance id or its index."""
    keyed = isinstance(utterances, Mapping)
    for key, item in utterances.items() if keyed else enumerate(utterances):  # type: ignore
        try:
            yield function(item)
        except (TypeError, ValueError) as error:
            name = f"utterance {key!r}" if keyed else f"{argument}[{key}]"
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name}: {error}") from None
