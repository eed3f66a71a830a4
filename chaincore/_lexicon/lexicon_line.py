"""One line of a lexicon file, while it is being taken apart."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from chaincore._errors import FormatError

_GAP = re.compile(r"\s+")


@dataclass(slots=True)
class Line:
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


def split_line(number: int, text: str) -> Line:
    word, *fields = text.split()
    return Line(number, word, fields, _GAP.findall(text))


def place_of(lines: list[Line]) -> str:
    return f"line {lines[0].number}" + (f" and {len(lines) - 1} more" if len(lines) > 1 else "")


def fields_of(lines: Iterable[Line], start: int = 0) -> set[str]:
    return {field for line in lines for field in line.fields[start:]}
