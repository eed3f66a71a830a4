"""Lexicons as they are published: Kaldi's, the Montreal Forced Aligner's, CMUdict and WikiPron.

One line seldom shows its layout: in `cat 1 K AE T`, the 1 may be a probability or a phone. So each
step below settles one question for the whole file, and takes its part off every line.
"""

import os
import re
import warnings
from collections.abc import Iterator

from chaincore._errors import ChainWarning, FormatError
from chaincore._files import csv_separator, read_lines
from chaincore._lexicon.lexicon_line import Line, fields_of, place_of, split_line
from chaincore._lexicon.lexicon_numbers import (
    is_probability,
    may_be_probability,
    take_probabilities,
)
from chaincore._lexicon.pronunciation import Pronunciation
from chaincore._lexicon.symbols import base_word

_DISAMBIGUATION = re.compile(r"#[0-9]+")
_COMMENT_START = re.compile(r"#(?:[^\W\d_]{3}.*)?")  # a lone #, or one that runs into a word
_MOST_WHOLE_WORDS = 100  # a small task may have a phone for each word


def read_lexicon(
    path: str | os.PathLike[str], *, encoding: str = "utf-8"
) -> dict[str, list[tuple[str, ...]]]:
    """Read `WORD PHONE PHONE ...` lines, plain or gzipped, as {word: its pronunciations}.

    A word may be repeated, also as `word(2)`, and may have spaces if a tab ends it. Where it has a
    probability, as in `lexiconp.txt`, its tuple of phones is a `Pronunciation`. Comments, silence
    probabilities and disambiguation symbols are skipped.

    Args:
        path: the lexicon's file.
        encoding: the file's text encoding.

    Returns:
        For each word, a list with a tuple of phones for each pronunciation.

    Raises:
        FormatError: if the file has no entries, is not in that encoding, or does not show which
            layout it has. A lesser doubt about the layout gives a `ChainWarning`.
    """
    texts = {n: text for n, text in read_lines(path, encoding) if not text.startswith(";;;")}
    if separator := csv_separator(texts.values()):
        raise FormatError(
            f"{path} looks like CSV: most lines have {separator!r} before their first space. "
            "Put a space or a tab after each word, and no quotes"
        )
    doubts: list[str] = []
    try:
        lines = _drop_comments([split_line(number, text) for number, text in texts.items()], doubts)
        _drop_repeated_words(lines)
        _end_words_at_tabs(lines, doubts)
        take_probabilities(lines, doubts)
        _drop_disambiguation_symbols(lines)
        _check_word_ends(lines)
        doubts += _unlikely_phones(lines)
        lexicon: dict[str, list[tuple[str, ...]]] = {}
        for line in lines:
            lexicon.setdefault(base_word(line.word), []).append(_pronunciation(line))
    except FormatError as error:
        raise FormatError(f"{path}, {error}") from None
    if not lexicon:
        raise FormatError(f"{path}: expected lines of 'WORD PHONE ...', but found none")
    for doubt in doubts:
        warnings.warn(f"{path}, {doubt}", ChainWarning, stacklevel=2)
    return lexicon


def _drop_comments(lines: list[Line], doubts: list[str]) -> list[Line]:
    """`#` starts a comment, but it is also a word, and a phone that parts a compound."""
    has_sign = [line for line in lines if "#" in "".join((line.word, *line.fields))]
    signed = {line.number for line in has_sign}
    phones = fields_of(line for line in lines if line.number not in signed) if signed else set()

    def are_phones(fields: list[str]) -> bool:
        return 2 * sum(field in phones or len(field) == 1 for field in fields) > len(fields)

    comments, cut = set(), []
    for line in has_sign:
        if not line.word.strip("#"):
            # A word's only phone, such as that of a noise, may be on no other line.
            is_noise = len(line.fields) == 1 and len(line.fields[0]) <= 3
            if not (is_noise or are_phones(line.fields)):
                comments.add(line.number)
        elif "#" not in line.word:
            starts = [i for i, field in enumerate(line.fields) if _COMMENT_START.fullmatch(field)]
            if starts:
                phones.update(line.fields[: starts[0]])
                if are_phones(line.fields[starts[0] + 1 :]):
                    cut.append(line)
                line.keep(starts[0])
    if cut:
        doubts.append(
            f"{place_of(cut)}: what follows '#' is skipped as a comment, but after {cut[0].word!r} "
            "it looks like phones; if it is, remove or rename the '#'"
        )
    return [line for line in lines if line.number not in comments]


def _drop_repeated_words(lines: list[Line]) -> None:
    """Kaldi's align_lexicon.txt has each word twice. A letter may be its own first phone."""
    repeated = [line for line in lines if len(line.fields) > 1 and line.fields[0] == line.word]
    if 2 * len(repeated) > len(lines) and any(len(line.word) > 1 for line in repeated):
        for line in repeated:
            line.take(1)


def _end_words_at_tabs(lines: list[Line], doubts: list[str]) -> None:
    """`ice cream<tab>AY S` has a word with a space; Kaldi's `cat 1.0<tab>K AE T` has not."""
    tabs = [(line, count) for line in lines if (count := line.first_tab()) is not None]
    if not any(count for _, count in tabs):
        return
    # The 1 of `formula 1` is part of the word, unless the file shows probabilities in that place.
    firsts = [line.fields[0] for line, count in tabs if count]
    has_numbers = any(map(is_probability, firsts)) or 2 * firsts.count("1") > len(lines)
    long_words = []  # (line, how many of its fields belong to the word)
    for line, count in tabs:
        numbers = (i for i in range(count) if has_numbers and may_be_probability(line.fields[i]))
        if size := next(numbers, count):
            long_words.append((line, size))
    if long_words and len(tabs) < len(lines):
        # The file mixes tabs and spaces, so a tab may also be one more gap between phones.
        phones = {field for line in lines for field in line.fields[line.first_tab() or 0 :]}
        if all(phones.issuperset(line.fields[:count]) for line, count in long_words):
            ends_words = 2 * len(tabs) > len(lines)
            doubts.append(
                f"{place_of([line for line, _ in long_words])}: what comes before the tab is read "
                f"as {'one word' if ends_words else 'a word and phones'}, but may not be; "
                "put a tab after every word of the file, and nowhere else"
            )
            if not ends_words:
                return
    for line, count in long_words:
        line.word += "".join(map(str.__add__, line.gaps[:count], line.fields))
        line.take(count)


def _drop_disambiguation_symbols(lines: list[Line]) -> None:
    """Kaldi's `#1` comes last. If such symbols come earlier too, they are phones."""
    marked = [line for line in lines if line.fields and _DISAMBIGUATION.fullmatch(line.fields[-1])]
    if marked and not any(_DISAMBIGUATION.fullmatch(f) for line in lines for f in line.fields[:-1]):
        for line in marked:
            line.keep(len(line.fields) - 1)


def _check_word_ends(lines: list[Line]) -> None:
    """A space such as U+00A0 ends a word if a known phone follows it, or no plain space does."""
    odd = [line for line in lines if len(line.gaps) > 1 and not {" ", "\t"} & set(line.gaps[0])]
    phones = fields_of(lines, start=1) if odd else set()
    for line in odd:
        if line.probability is None and " " in "".join(line.gaps) and line.fields[0] not in phones:
            raise line.error(
                f"U+{ord(line.gaps[0][0]):04X} after {line.word!r} may end the word or be part of "
                "it; put a tab after the word"
            )


def _unlikely_phones(lines: list[Line]) -> Iterator[str]:
    """Doubts about phones that are more likely another column, a heading or whole words."""
    columns = {
        line.number: line for line in lines if "\t" in line.gaps[1:] and " " in line.gaps[1:]
    }
    phones = fields_of(line for line in lines[1:] if line.number not in columns)
    if odd := [line for line in columns.values() if not phones.issuperset(line.fields)]:
        yield (
            f"{place_of(odd)}: there are several columns after the word, and all are read as "
            "phones; remove those that are not"
        )
    elif phones and lines[0].word.isalpha() and phones.isdisjoint(lines[0].fields):
        last = "".join(lines[0].fields[-1:])
        if last.isalpha() and len(last) >= max(6, 2 * max(map(len, phones))):
            yield f"{place_of(lines[:1])}: {last!r} is read as a phone; is the line a heading?"
    if lines and lines[0].word == "<eps>" and lines[0].fields == ["0"]:
        yield (
            f"{place_of(lines[:1])}: '<eps> 0' begins a symbol table, such as words.txt, which "
            "has no pronunciations; a lexicon has lines of 'WORD PHONE ...'"
        )
    elif len(phones) > _MOST_WHOLE_WORDS and all(
        len(line.fields) == 1 and line.fields != [line.word] for line in lines
    ):
        yield f"{place_of(lines)}: each word has one phone; are the spaces between phones missing?"


def _pronunciation(line: Line) -> tuple[str, ...]:
    if not line.fields:
        raise line.error(f"expected 'WORD PHONE ...', but {line.word!r} has no phones")
    if line.probability is None:
        return tuple(line.fields)
    try:
        return Pronunciation(line.fields, line.probability)  # type: ignore[return-value]
    except ValueError as error:
        raise line.error(str(error)) from None
