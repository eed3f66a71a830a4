"""Reads a back-off n-gram language model in the ARPA format.

kaldilm could do this, but it always prints, and ends the process when a file is damaged.
"""

import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from chaincore._errors import ChainWarning, FormatError
from chaincore._files import FileName, read_lines

SENTENCE_START, SENTENCE_END = -1, -2
Ngram: TypeAlias = tuple[int, ...]  # words' labels, and perhaps the two above

_MOST_ORDER = 20
_COST_OF_LOG10 = -math.log(10)
_LARGEST_LOG10 = 1000.0  # sums of larger costs would lose the others' digits
_COUNT = re.compile(r"ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,18})")
_SPACES = " \t\n"  # a word may hold other kinds of space, or be one
_FIELD = re.compile(f"[^{_SPACES}]+")
# How other formats begin. IRSTLM's iARPA goes on just like ARPA, but holds other numbers.
_OTHER_FORMATS = {
    "mmap lm http": "KenLM's binary format; give the ARPA file it was made from",
    "iARPA": "IRSTLM's intermediate format; `compile-lm --text=yes` makes an ARPA file of it",
    "qARPA": "IRSTLM's quantized format; give the ARPA file it was made from",
    "blmt ": "IRSTLM's binary format; `compile-lm --text=yes` makes an ARPA file of it",
}


@dataclass
class NgramModel:
    """Weights are costs, -ln(probability)."""

    costs: dict[Ngram, float] = field(default_factory=dict)
    backoff_costs: dict[Ngram, float] = field(default_factory=dict)  # those that are not 0
    dropped_words: list[str] = field(default_factory=list)

    def cost(self, ngram: Ngram) -> float:
        """Of the last word after the others, whether or not the n-gram is listed."""
        if not ngram:
            return math.inf
        if ngram in self.costs:
            return self.costs[ngram]
        return self.backoff_costs.get(ngram[:-1], 0.0) + self.cost(ngram[1:])


def read_arpa(
    path: FileName, label_of: Callable[[str], int | None], encoding: str = "utf-8"
) -> NgramModel:
    """Reads a plain or gzipped file. Raises FormatError.

    `label_of` is asked once for each word. Where it gives None, the word's n-grams are dropped.
    """
    lines = read_lines(path, encoding, _SPACES)
    _skip_to_data(path, lines)
    reader = _Reader(label_of)
    for number, line in lines:
        try:
            if line == "\\end\\":
                model = reader.finish()
                break
            reader.take(line)
        except ValueError as error:
            if line != "\\end\\" and next(lines, None) is None:
                continue  # the last line, which was cut
            raise FormatError(f"{path}, line {number}: {error}") from None
    else:
        raise FormatError(f"{path} is cut short: {reader.describe_place()}, with no \\end\\ line")
    for _ in lines:  # gzip's checksum comes last
        pass
    for order, (stated, found) in enumerate(zip(reader.stated, reader.found, strict=True), 1):
        if stated != found:
            message = f"{path} announces {stated} {order}-grams, but holds {found}"
            warnings.warn(message, ChainWarning, stacklevel=4)
    return model


def _skip_to_data(path: FileName, lines: Iterator[tuple[int, str]]) -> None:
    """Any text may come before the model."""
    try:
        for _, line in lines:
            if line == "\\data\\":
                return
            if start := next(filter(line.startswith, _OTHER_FORMATS), None):
                break
        else:
            raise FormatError(f"{path} has no \\data\\ line")
    except FormatError as error:
        raise FormatError(f"expected a language model in the ARPA format: {error}") from None
    raise FormatError(f"{path} is in {_OTHER_FORMATS[start]}")


class _Reader:
    """Takes the lines between \\data\\ and \\end\\. Raises ValueError for a bad one."""

    def __init__(self, label_of: Callable[[str], int | None]) -> None:
        self.stated: list[int] = []  # how many n-grams of each order the header announces
        self.found: list[int] = []  # and how many were read
        self._model = NgramModel()
        self._label_of = label_of
        self._labels: dict[str, int | None] = {"<s>": SENTENCE_START, "</s>": SENTENCE_END}

    def take(self, line: str) -> None:
        if line[0] == "\\":
            self._begin_section(line)
        elif self.found:
            self._add_ngram(line)
        else:
            self._add_count(line)

    def finish(self) -> NgramModel:
        if any(self.stated[len(self.found) :]):
            raise ValueError(f"the {len(self.found) + 1}-grams that were announced are missing")
        del self.stated[len(self.found) :]
        if (SENTENCE_END,) not in self._model.costs:
            raise ValueError("the 1-grams lack </s>, so no sentence could end")
        return self._model

    def describe_place(self) -> str:
        if not (order := len(self.found)):
            return "it ends in its header"
        return f"it ends after {self.found[-1]} of its {self.stated[order - 1]} {order}-grams"

    def _add_count(self, line: str) -> None:
        order, match = len(self.stated) + 1, _COUNT.fullmatch(line)
        if not match or int(match[1]) != order:
            raise ValueError(f"expected 'ngram {order}=COUNT' or \\1-grams:, got {line!r:.60}")
        if order > _MOST_ORDER:
            raise ValueError(f"the order is past the limit of {_MOST_ORDER}")
        self.stated.append(int(match[2]))

    def _begin_section(self, line: str) -> None:
        order = len(self.found) + 1
        if order > len(self.stated):
            expected = "\\end\\" if self.stated else "'ngram 1=COUNT'"
        elif line == (expected := f"\\{order}-grams:"):
            self.found.append(0)
            return
        raise ValueError(f"expected {expected}, got {line:.60}")

    def _add_ngram(self, line: str) -> None:
        order, model = len(self.found), self._model
        fields = line.split() if line.isascii() else _FIELD.findall(line)
        if not order < len(fields) <= order + 2:
            raise ValueError(
                f"expected a log-probability, {order} word{'s' * (order > 1)} and perhaps a "
                f"back-off weight, got {line!r:.60}"
            )
        cost = _as_cost(fields[0], "log-probability")
        backoff_cost = _as_cost(fields[-1], "back-off weight") if len(fields) > order + 1 else 0.0
        self.found[-1] += 1
        ngram = tuple(map(self._label, fields[1 : order + 1]))
        if 0 in ngram or SENTENCE_START in ngram[1:] or SENTENCE_END in ngram[:-1]:
            return
        if cost <= model.costs.get(ngram, math.inf):  # Unicode may spell one word in two ways
            model.costs[ngram] = cost
            if backoff_cost and order < len(self.stated):
                model.backoff_costs[ngram] = backoff_cost

    def _label(self, word: str) -> int:
        """0 for a word that is dropped."""
        if word not in self._labels:
            self._labels[word] = self._label_of(unicodedata.normalize("NFC", word))
            if self._labels[word] is None:
                self._model.dropped_words.append(word)
        return self._labels[word] or 0


def _as_cost(text: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value <= _LARGEST_LOG10:
        raise ValueError(f"expected a {name} such as -1.25, got {text!r:.60}")
    return _COST_OF_LOG10 * value if value >= -_LARGEST_LOG10 else math.inf
