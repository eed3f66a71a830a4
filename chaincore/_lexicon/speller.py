"""From a transcript to the phone sequences that it allows.

A phone's label is its place in the inventory plus 1.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from chaincore._lexicon.characters import CharacterSet
from chaincore._lexicon.lexicon import Lexicon, LexiconLike, as_lexicon, with_ids
from chaincore._lexicon.pronunciation import shares
from chaincore._lexicon.symbols import Symbol, as_word, base_word
from chaincore._lexicon.tokens import WORD_START, TokenSet, is_special
from chaincore._lexicon.transcripts import Transcript, Word, join_phrases, split_words
from chaincore._lexicon.unknown_words import WordCount

# How often the phone LM assumes that an optional silence is there.
_SILENCE_AT_EDGES = 0.8
_SILENCE_BETWEEN_WORDS = 0.2


class Slot(NamedTuple):
    """A stretch of a transcript that is said in one of several ways."""

    word: Symbol | None  # as in the lexicon; None between words
    choices: tuple[tuple[tuple[int, ...], float], ...]  # (labels, prior probability)
    spelling: Symbol | None = None  # the word as the caller wrote it


@dataclass(frozen=True)
class Speller:
    phones: tuple[Symbol, ...]
    lexicon: Lexicon | None
    silence: Symbol | None
    oov: Symbol | None
    word_boundary: Symbol | None = None  # must come between words, unless there is `silence`
    word_positions: bool = False  # phones end in _B, _I, _E or _S, as in Kaldi
    blank: int | None = None  # CTC's column for it. If given, a transcript's integers are columns

    def __post_init__(self) -> None:
        if len(self._labels) != len(self.phones):
            twice = next(p for i, p in enumerate(self.phones, 1) if self._labels[p] != i)
            raise ValueError(f"phones lists {twice!r} twice")
        if self.silence is not None and self.silence not in self._labels:
            raise ValueError(f"silence is {self.silence!r}, which is not one of the phones")
        if self.oov is not None and self.oov not in (self.lexicon or {}):
            raise ValueError(f"oov is {self.oov!r}, which is not a word of the lexicon")
        # Any other mapping makes its entries when asked, from a model's own phones.
        for word, pronunciations in self.lexicon.items() if isinstance(self.lexicon, dict) else ():
            if not pronunciations or not all(pronunciations):
                raise ValueError(f"the word {word!r} has no phones")
            for pronunciation in pronunciations:
                self._to_labels(word, pronunciation)

    def with_lexicon(self, lexicon: LexiconLike) -> "Speller":
        """The same phones and separators, for other words. `oov` stays if it is one of them."""
        entries = with_ids(as_lexicon(lexicon), self.phones)
        boundary = self.word_boundary
        if boundary not in self._labels or any(
            boundary in phones for ways in entries.values() for phones in ways
        ):
            boundary = None  # as in "C A T |", the spellings hold it themselves
        oov = self.oov if self.oov in entries else None
        return dataclasses.replace(self, lexicon=entries, oov=oov, word_boundary=boundary)

    def slots(self, transcript: Transcript, count: WordCount) -> list[Slot]:
        """The words in order, and what may come before, between and after them.

        `count` is told of the words that the lexicon is asked for.
        """
        edge, between = self.separators
        said = split_words(transcript, phrases=self._most_parts > 1)
        if not isinstance(transcript, str) and self.are_tokens(said):
            words = list(map(self.token_slot, said))
            between = None if self.silence is None else between  # tokens hold their own spaces
        elif self.lexicon is not None:
            words = [self._look_up(word, count) for word in self.with_phrases(said)]
            count.total += len(words)
        else:
            words = list(map(self._spell, said))
            needs_boundary = self.word_boundary is not None and not self.tokens.has_marks
            if len(words) > 1 and between is None and needs_boundary:
                raise self._unknown_phone(self.word_boundary, words[1].word)
        slots = [slot for word in words for slot in (between, word)][1:]
        return [slot for slot in (edge, *slots, edge if words else None) if slot is not None]

    def are_tokens(self, items: Sequence[Word]) -> bool:
        """Whether a sequence holds tokens or columns, and not words."""
        if self.lexicon is not None:
            return self._takes_columns and all(isinstance(item.symbol, int) for item in items)
        others = [item.symbol for item in items if item.symbol not in self._labels]
        if not any(isinstance(symbol, str) for symbol in others) or not self.tokens.parts_words:
            return True
        return any(item.symbol == self.word_boundary for item in items)

    def token_slot(self, token: Word) -> Slot:
        """Raises ValueError if it is neither a token nor a token's column."""
        column, blank = token.symbol, self.blank
        if blank is None or isinstance(column, str) or not self._takes_columns:
            return self._slot(token, [[token.symbol]])
        if column == blank:
            raise ValueError(f"column {column} is CTC's blank, and cannot be in a transcript")
        if column > len(self.phones):
            raise ValueError(f"{column} is not one of the {len(self.phones) + 1} columns")
        label = column if column > blank else column + 1
        return Slot(self.phones[label - 1], (((label,), 1.0),), token.spelling)

    def with_phrases(self, words: list[Word]) -> list[Word]:
        """Joins the words that the lexicon knows only together."""
        has_phrases = self.lexicon is not None and self._most_parts > 1
        return join_phrases(words, self.lexicon or {}, self._most_parts) if has_phrases else words

    def has_word(self, word: str) -> bool:
        """Whether the lexicon has it, or the word of which it is a numbered variant."""
        return self.lexicon is not None and (
            word in self.lexicon or base_word(word) in self.lexicon
        )

    def word_slot(self, word: Symbol) -> Slot:
        """By the lexicon, or else by characters. Raises ValueError: `oov` does not stand in."""
        said = Word(as_word(word), word)
        return self._spell(said) if self.lexicon is None else self._look_up(said, None)

    @cached_property
    def tokens(self) -> TokenSet:
        """How the phones make words where there is no lexicon."""
        return TokenSet(self.phones, self.word_boundary)

    @cached_property
    def separators(self) -> tuple[Slot | None, Slot | None]:
        """What comes at the edges of an utterance, and between its words."""
        if self.silence is not None:
            silence = (self._labels[self.silence],)
            edge, between = (
                Slot(None, (((), 1 - probability), (silence, probability)))
                for probability in (_SILENCE_AT_EDGES, _SILENCE_BETWEEN_WORDS)
            )
            return edge, between
        if self.word_boundary in self._labels:
            return None, Slot(None, (((self._labels[self.word_boundary],), 1.0),))
        return None, None

    def _spell(self, word: Word) -> Slot:
        symbol = word.symbol
        if not isinstance(symbol, str) or (symbol in self._labels and is_special(symbol)):
            return self._slot(word, [[symbol]])
        if self.tokens.has_marks and WORD_START not in symbol:
            if not (ways := self.tokens.spellings(symbol)):
                raise ValueError(f"the tokens cannot spell {symbol!r}")
            return Slot(symbol, tuple((way, 1 / len(ways)) for way in ways), word.spelling)
        return self._slot(word, [self._characters.regroup(symbol)])

    def _look_up(self, word: Word, count: WordCount | None) -> Slot:
        if word not in self._known_words:
            lexicon, entry = self.lexicon or {}, word.symbol
            if entry not in lexicon and isinstance(entry, str):
                entry = base_word(entry)
            if entry not in lexicon:
                if self.oov is None or count is None:
                    raise ValueError(f"the word {word.symbol!r} is not in the lexicon")
                count.unknown[word.symbol] += 1
                return self._look_up(Word(self.oov, word.spelling), count)
            self._known_words[word] = self._slot(Word(entry, word.spelling), lexicon[entry])
        return self._known_words[word]

    def _slot(self, word: Word, pronunciations: Sequence[Sequence[Symbol]]) -> Slot:
        labels = (self._to_labels(word.symbol, each) for each in pronunciations)
        choices = tuple(zip(labels, shares(pronunciations), strict=True))
        return Slot(word.symbol, choices, word.spelling)

    def _to_labels(self, word: Symbol, phones: Sequence[Symbol]) -> tuple[int, ...]:
        if self.word_positions:
            phones = self._with_positions(phones)
        try:
            return tuple(map(self._labels.__getitem__, phones))
        except KeyError as error:
            raise self._unknown_phone(error.args[0], word) from None

    def _with_positions(self, phones: Sequence[Symbol]) -> list[Symbol]:
        """A phone that has its suffix already, or that has no such forms, stays as it is."""
        suffixes = "S" if len(phones) == 1 else "B" + "I" * (len(phones) - 2) + "E"
        return [
            placed if (placed := f"{phone}_{suffix}") in self._labels else phone
            for phone, suffix in zip(phones, suffixes, strict=True)
        ]

    def _unknown_phone(self, phone: Symbol | None, word: Symbol | None) -> ValueError:
        place = "" if phone == word else f", in {word!r},"
        message = f"{phone!r}{place} is not one of the {len(self.phones)} phones"
        if isinstance(phone, str) and phone.swapcase() in self._labels:
            message += f". Case matters: {phone.swapcase()!r} is one"
        return ValueError(message)

    @cached_property
    def _labels(self) -> dict[Symbol | None, int]:
        return {phone: label for label, phone in enumerate(self.phones, 1)}

    @cached_property
    def _takes_columns(self) -> bool:
        """Integers are names if some phone or word has one."""
        symbols = (*self.phones, *(self.lexicon or ()))
        return self.blank is not None and not any(isinstance(each, int) for each in symbols)

    @cached_property
    def _characters(self) -> CharacterSet:
        return CharacterSet(self.phones)

    @cached_property
    def _most_parts(self) -> int:
        return 1 + max((str(word).count(" ") for word in self.lexicon or ()), default=0)

    @cached_property
    def _known_words(self) -> dict[Word, Slot]:
        return {}
