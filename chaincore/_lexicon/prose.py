"""Reads a transcript for the aligner as it is written: with punctuation, numerals and notes."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby, islice, product
from typing import NamedTuple

from chaincore._lexicon import folding
from chaincore._lexicon.characters import is_unspaced
from chaincore._lexicon.speller import Speller
from chaincore._lexicon.symbols import SPACE, Symbol, as_symbol
from chaincore._lexicon.tokens import Labels, is_special
from chaincore._lexicon.transcripts import Transcript, Word, split_words
from chaincore._lexicon.unknown_words import WordCount

WILDCARD = -1  # a label beside the phones' own, which count from 1. It takes any speech

_ANY_SPEECH: list[Labels] = [(WILDCARD,)]
_MOST_WAYS = 8  # of saying a word of several parts
_OPENS, _CLOSES, _INSIDE = r"[\[<{]", r"[\]>}]", r"[^\[\]<>{}]"
# A few letters in brackets, as in "[T]he" or "walk[ing]", are a part of their word.
_HOLDS_NOTE = re.compile(rf"^\W*{_OPENS}{_INSIDE}*{_CLOSES}\W*$|{_OPENS}{_INSIDE}{{4,}}{_CLOSES}")
_OPENS_NOTE, _CLOSES_NOTE = re.compile(rf"{_OPENS}{_INSIDE}*$"), re.compile(f"{_INSIDE}*{_CLOSES}")
_IN_PARENTHESES = re.compile(r"\W*\(|[^(]*\)\W*$")  # a note such as (Applause), or else an aside
_MOST_NOTE_WORDS = 8
_LONGEST_WORD = 1000  # characters


class Reading(NamedTuple):
    """One item of a transcript, and the ways in which it may be said."""

    label: Symbol  # as it is written
    ways: list[Labels]
    entry: Symbol | None = None  # the lexicon's word or words for it
    is_parted: bool = True  # whether a word boundary must stand between it and another such word
    is_wildcard: bool = False  # as opposed to a word that acts as one, since it cannot be spelled

    @classmethod
    def wildcard(cls, label: Symbol) -> "Reading":
        return cls(label, _ANY_SPEECH, is_parted=False, is_wildcard=True)


class ProseReader:
    def __init__(self, speller: Speller, wildcard: Symbol | None) -> None:
        try:
            self._wildcard = None if wildcard is None else as_symbol(wildcard)
        except (TypeError, ValueError) as error:
            raise type(error)(f"wildcard: {error}") from None
        self._speller, self._lexicon = speller, speller.lexicon
        self._known: dict[Symbol, Reading | None] = {}
        labels = {phone: label for label, phone in enumerate(speller.phones, 1)}
        # The label of what may come between words: a silence, or else a word boundary.
        self.silence = None if speller.silence is None else labels[speller.silence]
        boundary = self._boundary_in_lexicon() or speller.word_boundary
        self.boundary = None if self.silence or boundary is None else labels.get(boundary)

    def read(self, transcript: Transcript, count: WordCount, *, tokens: bool) -> list[Reading]:
        """Leaves out the items that are all punctuation. `count` is told of the unknown ones.

        With `tokens` each item must be a token or its column. Otherwise the transcript shows it.
        """
        words = split_words(transcript, phrases=True)
        if tokens or (not isinstance(transcript, str) and self._are_tokens(words)):
            return [self._wild(word) or self._token(word) for word in words]
        words, readings = self._speller.with_phrases(words), []
        for word, in_note in zip(words, _in_notes(words), strict=True):
            text = str(word.symbol)
            if self._wildcard is not None and folding.is_punctuated(text, str(self._wildcard)):
                readings.append(Reading.wildcard(word.spelling))
                continue
            reading = self._note(word.symbol) if in_note else self._word(word.symbol)
            if reading is None:
                count.unknown[word.symbol] += 1
                reading = self._unknown()
            elif reading.ways and _IN_PARENTHESES.match(text):
                reading = _or_any_speech(reading)
            if reading.ways:
                count.total += 1
                readings.append(reading._replace(label=word.spelling))
        return [*map(self._as_first, readings[:1]), *readings[1:]]

    def _are_tokens(self, words: Sequence[Word]) -> bool:
        words = [word for word in words if word.symbol != self._wildcard]
        if not self._speller.are_tokens(words):
            return False
        names = [word.symbol for word in words if isinstance(word.symbol, str)]
        tokens = self._speller.tokens
        if self._speller.word_boundary in names or not names:
            return True
        # "the" is a piece too, but pieces with no mark among them are no sentence.
        return tokens.are_sentence(names)

    def _wild(self, word: Word) -> Reading | None:
        return Reading.wildcard(word.spelling) if word.symbol == self._wildcard else None

    def _token(self, word: Word) -> Reading:
        ((labels, _),) = self._speller.token_slot(word).choices
        return Reading(word.spelling, [labels], word.spelling, is_parted=False)

    def _unknown(self) -> Reading:
        oov = self._speller.oov
        return Reading("", _ANY_SPEECH, is_parted=False) if oov is None else self._entry(oov)

    def _note(self, word: Symbol) -> Reading | None:
        """[laughter] is not the word "laughter", but the model may know it as it is."""
        text = str(word).strip(".,;:!?")
        if self._lexicon is not None:
            entry = word if word in self._lexicon else self._entries.get(folding.key(text))
            return None if entry is None else self._entry(entry)
        ways = self._speller.tokens.spellings(text) if is_special(text) else []
        return _or_any_speech(Reading(word, ways)) if ways else None  # few models ever say <unk>

    def _word(self, word: Symbol) -> Reading | None:
        """None if it cannot be spelled. It has no ways if it is all punctuation."""
        if word not in self._known:
            self._known[word] = self._text(word) if isinstance(word, str) else self._entry(word)
        return self._known[word]

    def _text(self, word: str) -> Reading | None:
        parts = folding.parts(word)
        if not parts and word not in (self._lexicon or ()):
            return Reading(word, [])
        whole = self._whole(word)
        if self._lexicon is not None and whole:
            return whole
        if whole is None and self._lexicon is None and any(map(is_unspaced, word)):
            parts = list("".join(parts))  # a sentence, of which only some characters are unknown
        joined = self._joined(parts) if len(parts) > 1 else None
        if whole and joined:
            return whole._replace(ways=_distinct(whole.ways, joined.ways))
        return whole or joined

    def _whole(self, word: str) -> Reading | None:
        if self._lexicon is not None:
            return self._look_up(word)
        if len(word) > _LONGEST_WORD:
            return None
        tokens = self._speller.tokens
        forms = folding.without_punctuation(word, tokens.has_character)
        for plain in forms, list(map(folding.without_accents, forms)):
            cases = (c for f in plain for c in (f, *folding.other_cases(f), f.capitalize()))
            if ways := _distinct(*map(self._spellings, dict.fromkeys(cases))):
                # Many vocabularies have digits and signs that their models hardly ever say.
                ways += _ANY_SPEECH if any(map(folding.is_read_out, word)) else []
                return Reading(word, ways, is_parted=not any(map(is_unspaced, word)))
        return None

    def _spellings(self, word: str) -> list[Labels]:
        """Some tokenizers take each Chinese character for a word, and BERT's each sign too."""
        tokens = self._speller.tokens
        ways = tokens.spellings(word)
        if tokens.has_marks and len(parts := folding.signs_apart(word)) > 1:
            apart = list(map(tokens.spellings, parts))
            ways += [tuple(chain(*(each[0] for each in apart)))] if all(apart) else []
        return ways

    def _as_first(self, reading: Reading) -> Reading:
        """Byte-level BPE marks the space before a word, and the first word has none."""
        if self._lexicon is not None or not self._speller.tokens.has_marks:
            return reading
        spelled = (way for way in reading.ways if WILDCARD not in way)
        unmarked = map(self._speller.tokens.unmarked, spelled)
        return reading._replace(ways=_distinct(reading.ways, *unmarked))

    def _look_up(self, word: str) -> Reading | None:
        if self._speller.has_word(word):
            return self._entry(word)
        for form in folding.trimmed(word):
            if self._speller.has_word(form):
                return self._entry(form)
            for case in form, *folding.other_cases(form), folding.without_accents(form):
                if (entry := self._entries.get(folding.key(case))) is not None:
                    return self._entry(entry)
        return None

    def _entry(self, word: Symbol) -> Reading:
        slot = self._speller.word_slot(word)
        ways = [way[:-1] if way[1:][-1:] == (self.boundary,) else way for way, _ in slot.choices]
        return Reading(word, ways, slot.word)

    def _joined(self, parts: Sequence[str]) -> Reading | None:
        """The parts of a word such as "well-known", said with or without a break between them."""
        found = list(map(self._whole, parts))
        is_unspaced_text = self._lexicon is None and any(map(is_unspaced, "".join(parts)))
        if not any(found) or not (all(found) or is_unspaced_text):
            return None
        choices = [
            ways
            for is_known, group in groupby(found, bool)
            for ways in ([each.ways for each in group if each] if is_known else [_ANY_SPEECH])
        ]
        separator = self.silence or self.boundary
        ways = [
            tuple(chain(first, *(link + way for way in others)))
            for link in ([(separator,), ()] if separator else [()])
            for first, *others in islice(product(*choices), _MOST_WAYS)
        ]
        entry = " ".join(str(each.entry) for each in found if each and each.entry) or None
        return Reading("", ways, entry, is_parted=not is_unspaced_text)

    def _boundary_in_lexicon(self) -> Symbol | None:
        """Some lexicons end every word in the boundary: "C A T |". It is no part of the word."""
        for name in {"|", SPACE}.intersection(self._speller.phones):
            entries = (self._lexicon or {}).values()
            if entries and all(way[-1] == name for ways in entries for way in ways):
                return name
        return None

    @cached_property
    def _entries(self) -> dict[str, Symbol]:
        """The lexicon's words by their folded forms. Of "US" and "us", the second has the place."""
        words = sorted(self._lexicon or (), key=lambda word: str(word).islower())
        return {folding.key(str(word)): word for word in words}


def _in_notes(words: Sequence[Word]) -> list[bool]:
    """Whether each word is a note in brackets, such as [laughter], or a part of one."""
    texts = [str(word.symbol) for word in words]
    in_note = [bool(_HOLDS_NOTE.search(text)) for text in texts]
    for first, text in enumerate(texts):
        if _OPENS_NOTE.search(text):
            ahead = enumerate(texts[first + 1 : first + _MOST_NOTE_WORDS], 2)
            size = next((size for size, last in ahead if _CLOSES_NOTE.match(last)), 0)
            in_note[first : first + size] = [True] * size
    return in_note


def _or_any_speech(reading: Reading) -> Reading:
    return reading._replace(ways=[*reading.ways, *_ANY_SPEECH], is_parted=False)


def _distinct(*lists: Iterable[Labels]) -> list[Labels]:
    return list(dict.fromkeys(chain(*lists)))
