"""Lexicons as they are published: Kaldi's, the Montreal Forced Aligner's, CMUdict and WikiPron.

One line seldom shows its layout: in `cat 1 K AE T`, the 1 may be a probability or a phone. So each
step below settles one question for the whole file, and takes its part off every line.
"""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from chaincore._errors import ChainWarning, FormatError
from chaincore.prepare._pronunciation import Pronunciation
from chaincore.prepare._symbols import base_word
from chaincore.prepare._text_files import csv_separator, read_lines

_GAP = re.compile(r"\s+")
_DECIMAL = re.compile(r"[-+]?([0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[0-9]+\.?[eE][-+][0-9]+|[01]\.)")
_INTEGER = re.compile(r"[0-9]+")
_DISAMBIGUATION = re.compile(r"#[0-9]+")
_COMMENT_START = re.compile(r"#(?:[^\W\d_]{3}.*)?")  # a lone #, or one that runs into a word
_MOST_NUMBERS = 4  # a probability, and three about the silence around the word


@dataclass(slots=True)
class _Line:
    number: int
    word: str
    fields: list[str]  # after the word; in the end, the phones
    gaps: list[str]  # the white space before each field
    probability: float | None = None

    def take(self, count: int) -> list[str]:
        taken = self.fields[:count]
        del self.fields[:count], self.gaps[:count]
        return taken

    def keep(self, count: int) -> None:
        del self.fields[count:], self.gaps[count:]

    def first_tab(self) -> int | None:
        """How many fields come before it."""
        return next((index for index, gap in enumerate(self.gaps) if "\t" in gap), None)

    def error(self, problem: str) -> FormatError:
        return FormatError(f"line {self.number}: {problem}")


def read_lexicon(
    path: str | os.PathLike[str], *, encoding: str = "utf-8"
) -> dict[str, list[tuple[str, ...]]]:
    """Read `WORD PHONE PHONE ...` lines, plain or gzipped, as {word: its pronunciations}.

    A word may be repeated, also as `word(2)`, and may have spaces if a tab ends it. Where it has a
    probability, as in `lexiconp.txt`, its tuple of phones is a `Pronunciation`. Comments, silence
    probabilities and disambiguation symbols are skipped.

    Raises FormatError, or gives a ChainWarning, if the file does not show which layout it has.
    """
    texts = {n: text for n, text in read_lines(path, encoding) if not text.startswith(";;;")}
    if separator := csv_separator(texts.values()):
        raise FormatError(
            f"{path} looks like CSV: most lines have {separator!r} before their first space. "
            "Put a space or a tab after each word"
        )
    doubts: list[str] = []
    try:
        lines = _drop_comments([_split(number, text) for number, text in texts.items()], doubts)
        _drop_repeated_words(lines)
        _end_words_at_tabs(lines, doubts)
        _take_probabilities(lines, doubts)
        _drop_disambiguation_symbols(lines)
        _check_gaps(lines, doubts)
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


def _split(number: int, text: str) -> _Line:
    word, *fields = text.split()
    return _Line(number, word, fields, _GAP.findall(text))


def _place(lines: list[_Line]) -> str:
    return f"line {lines[0].number}" + (f" and {len(lines) - 1} more" if len(lines) > 1 else "")


def _fields_of(lines: Iterable[_Line], start: int = 0) -> set[str]:
    return {field for line in lines for field in line.fields[start:]}


def _drop_comments(lines: list[_Line], doubts: list[str]) -> list[_Line]:
    """`#` starts a comment, but it is also a word, and a phone that parts a compound."""
    has_sign = [line for line in lines if "#" in "".join((line.word, *line.fields))]
    signed = {line.number for line in has_sign}
    phones = _fields_of(line for line in lines if line.number not in signed) if signed else set()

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
            f"{_place(cut)}: what follows '#' is skipped as a comment, but after {cut[0].word!r} "
            "it looks like phones; if it is, remove or rename the '#'"
        )
    return [line for line in lines if line.number not in comments]


def _drop_repeated_words(lines: list[_Line]) -> None:
    """Kaldi's align_lexicon.txt has each word twice. A letter may be its own first phone."""
    are_repeated = all(len(line.fields) > 1 and line.fields[0] == line.word for line in lines)
    if are_repeated and any(len(line.word) > 1 for line in lines):
        for line in lines:
            line.take(1)


def _end_words_at_tabs(lines: list[_Line], doubts: list[str]) -> None:
    """`ice cream<tab>AY S` has a word with a space; Kaldi's `cat 1.0<tab>K AE T` has not."""
    tabs = [(line, count) for line in lines if (count := line.first_tab()) is not None]
    if not any(count for _, count in tabs):
        return
    all_have_numbers = all(line.fields and _may_be_probability(line.fields[0]) for line in lines)
    long_words = []  # (line, how many of its fields belong to the word)
    for line, count in tabs:
        has_numbers = count and (all_have_numbers or _is_probability(line.fields[0]))
        if count and not has_numbers:
            long_words.append((line, count))
    if long_words and len(tabs) < len(lines):
        # The file mixes tabs and spaces, so a tab may also be one more gap between phones.
        phones = {field for line in lines for field in line.fields[line.first_tab() or 0 :]}
        if all(phones.issuperset(line.fields[:count]) for line, count in long_words):
            ends_words = 2 * len(tabs) > len(lines)
            doubts.append(
                f"{_place([line for line, _ in long_words])}: what comes before the tab is read as "
                f"{'one word' if ends_words else 'a word and phones'}, but may not be; "
                "put a tab after every word of the file, and nowhere else"
            )
            if not ends_words:
                return
    for line, count in long_words:
        line.word += "".join(map(str.__add__, line.gaps[:count], line.fields))
        line.take(count)


def _is_probability(field: str) -> bool:
    return bool(_DECIMAL.fullmatch(field)) and 0 <= float(field.replace(",", ".")) <= 1


def _may_be_probability(field: str) -> bool:
    return field == "1" or bool(_DECIMAL.fullmatch(field))


def _is_number(field: str) -> bool:
    return bool(_INTEGER.fullmatch(field) or _DECIMAL.fullmatch(field))


def _take_probabilities(lines: list[_Line], doubts: list[str]) -> None:
    """A number with a point is never a first phone. An integer may be, as in X-SAMPA."""
    decimal = [line for line in lines if line.fields and _DECIMAL.fullmatch(line.fields[0])]
    whole = [line for line in lines if len(line.fields) > 1 and _INTEGER.fullmatch(line.fields[0])]
    ones = [line for line in whole if line.fields[0] == "1"]
    if len(decimal) + len(whole) < len(lines):
        weighted = decimal + _ones_that_are_probabilities(lines, ones, bool(decimal), doubts)
    elif decimal or len(ones) == len(lines):
        weighted = lines
        if lines and all(map(_INTEGER.fullmatch, _fields_of(lines))):
            raise lines[0].error(
                "every word is followed by 1, which may be a probability or a phone's id; "
                "write probabilities as 1.0, or give the lexicon as a mapping"
            )
    else:
        weighted = []
        if not any(map(_INTEGER.fullmatch, _fields_of(lines, start=1))):
            doubts.append(
                f"{_place(lines)}: the number after each word is read as a phone; "
                "if it is a count, remove it or make it a probability"
            )
    for line in weighted:
        written = line.take(_count_numbers(line.fields))[0]
        if "," in written:
            raise line.error(f"write the probability {written} with a decimal point")
        line.probability = float(written)


def _ones_that_are_probabilities(
    lines: list[_Line], ones: list[_Line], has_decimals: bool, doubts: list[str]
) -> list[_Line]:
    """`ones` have a 1 after the word, in a file where some lines have no probability."""
    # A column of its own, or the first of several numbers, is no phone.
    certain = {
        line.number
        for line in ones
        if _DECIMAL.fullmatch(line.fields[1]) or ("\t" in line.gaps[1] and " " in line.gaps[2:])
    }
    unsure = [line for line in ones if line.number not in certain]
    if not unsure:
        return ones
    is_phone = any(
        "1" in line.fields[_count_numbers(line.fields) :] or line.fields == ["1"] for line in lines
    )
    if has_decimals or certain or 2 * len(ones) > len(lines):
        if is_phone:
            raise unsure[0].error(
                "1 may be a probability or a phone, since the file has both; "
                "give every line a probability"
            )
        return ones
    if not is_phone:
        doubts.append(
            f"{_place(ones)}: the 1 after the word is read as a phone, since most lines have no "
            "probability; if it is one, write it as 1.0"
        )
    return []


def _count_numbers(fields: list[str]) -> int:
    """How many fields are not phones, if the first is a probability."""
    if len(fields) > _MOST_NUMBERS and all(map(_is_number, fields[1:_MOST_NUMBERS])):
        silence = fields[1:_MOST_NUMBERS]
        if any(map(_DECIMAL.fullmatch, silence)):
            return _MOST_NUMBERS
    count = 1
    while count < min(len(fields), _MOST_NUMBERS) and _DECIMAL.fullmatch(fields[count]):
        count += 1
    return count


def _drop_disambiguation_symbols(lines: list[_Line]) -> None:
    """Kaldi's `#1` comes last. If such symbols come earlier too, they are phones."""
    marked = [line for line in lines if line.fields and _DISAMBIGUATION.fullmatch(line.fields[-1])]
    if marked and not any(_DISAMBIGUATION.fullmatch(f) for line in lines for f in line.fields[:-1]):
        for line in marked:
            line.keep(len(line.fields) - 1)


def _check_gaps(lines: list[_Line], doubts: list[str]) -> None:
    """Looks for the phones that are more likely the rest of a word, or another column."""
    odd = [line for line in lines if len(line.gaps) > 1 and not {" ", "\t"} & set(line.gaps[0])]
    phones = _fields_of(lines, start=1) if odd else set()
    for line in odd:
        if line.probability is None and " " in "".join(line.gaps) and line.fields[0] not in phones:
            raise line.error(
                f"U+{ord(line.gaps[0][0]):04X} after {line.word!r} may end the word or be part of "
                "it; put a tab after the word"
            )
    columns = [line for line in lines if "\t" in line.gaps[1:] and " " in line.gaps[1:]]
    if 2 * len(columns) > len(lines):
        doubts.append(
            f"{_place(columns)}: there are several columns after the word, and all are read as "
            "phones; remove those that are not"
        )


def _pronunciation(line: _Line) -> tuple[str, ...]:
    if not line.fields:
        raise line.error(f"expected 'WORD PHONE ...', but {line.word!r} has no phones")
    if _DECIMAL.fullmatch(line.fields[0]):
        raise line.error(f"expected a phone after {line.word!r}, but found {line.fields[0]}")
    if line.probability is None:
        return tuple(line.fields)
    try:
        return Pronunciation(line.fields, line.probability)  # type: ignore[return-value]
    except ValueError as error:
        raise line.error(str(error)) from None
