"""Scp files: lines of `key rxfilename`, which say where each value lies."""

import io
import os
import re
import string
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from chaincore._errors import FormatError
from chaincore._files import Name, anchor, is_command, open_file, split_offset
from chaincore._tables.opening import open_object, open_stream
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream

Value = TypeVar("Value")

_LONGEST_LINE = 1 << 20
_SPAN = r" *(?:(\d{1,18}) *: *(\d{1,18})|:) *"
_RANGE = re.compile(rf"(.+)\[{_SPAN}(?:,{_SPAN})?\]")
# As in an archive, only ASCII white space ends a key.
_GAP = re.compile(r"\s+", re.ASCII)
# Segment times are rounded, so Kaldi lets a range name this many rows past the end.
_SPARE_ROWS = 3


def read_script(source: Source) -> Iterator[tuple[str, str]]:
    """(key, location) for each line."""
    try:
        with open_file(source.rxfilename) as file:
            text = io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape")
            try:
                for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                    if "\0" in line or len(line) >= _LONGEST_LINE:
                        raise _not_a_line(line, number)
                    # Files joined by `cat` have a BOM each.
                    if entry := line.lstrip("\ufeff").strip(string.whitespace):
                        yield _parse_line(entry, number, source)
            finally:
                text.detach()
    except FormatError as error:
        raise type(error)(f"{source}: {error}") from None


def files_of_table(source: Source) -> Iterator[Name]:
    """Its own, and those in an scp file that can be read twice."""
    yield source.rxfilename
    is_file = source.rxfilename != "-" and os.path.isfile(source.rxfilename)  # noqa: PTH113
    if source.is_script and is_file:
        yield from (_without_range(location) for _, location in read_script(source))


def _not_a_line(line: str, number: int) -> FormatError:
    fault = "not UTF-8 text" if "\0" in line else f"past the limit of {_LONGEST_LINE} characters"
    return FormatError(f"line {number} is {fault}; if this is an archive, use ark:")


def _parse_line(line: str, number: int, source: Source) -> tuple[str, str]:
    fields = _GAP.split(line, maxsplit=1)
    if len(fields) != 2 or _without_range(fields[1]) == "-":
        raise FormatError(f"line {number}: expected a key and a file, found {line[:80]!r}")
    key, location = fields
    location = os.fsdecode(location.encode(errors="surrogateescape"))  # in any locale
    rxfilename = _without_range(location)
    if is_command(rxfilename) and not source.allow_commands:
        raise FormatError(
            f"line {number} would run the command {location!r}; if you trust the file, "
            "pass allow_commands=True (--allow-commands)"
        )
    placed = rxfilename if source.directory is None else str(anchor(rxfilename, source.directory))
    return key, placed + location[len(rxfilename) :]


def _without_range(location: str) -> str:
    match = _RANGE.fullmatch(location) if location.endswith("]") else None
    return match[1] if match else location


def _cut_range(matrix: Any, location: str) -> Any:
    """Applies `[first:last]` or `[first:last,first:last]`; both ends count."""
    match = _RANGE.fullmatch(location)
    if match is None or not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        raise FormatError(f"{location}: only a matrix can have a range")
    slices = []
    for size, spare, first, last in (
        (matrix.shape[0], _SPARE_ROWS, match[2], match[3]),
        (matrix.shape[1], 0, match[4], match[5]),
    ):
        if first is not None and not (int(first) < size and int(first) <= int(last) < size + spare):
            raise FormatError(f"{location}: the range is outside a matrix of shape {matrix.shape}")
        slices.append(slice(None) if first is None else slice(int(first), int(last) + 1))
    return matrix[tuple(slices)].copy()


class Fetcher:
    """Reads values by location, keeping the last archive open. For one thread at a time."""

    def __init__(self) -> None:
        self._files = ExitStack()
        self._open: tuple[object, Stream] | None = None

    def fetch(self, key: str, location: str, read_value: Callable[[Stream], Value]) -> Value:
        rxfilename = _without_range(location)
        try:
            value = self._read(rxfilename, read_value)
            return value if rxfilename == location else _cut_range(value, location)
        except FormatError as error:
            raise type(error)(f"entry {key!r}: {error}") from None
        except FileNotFoundError as error:
            reason = (
                f"{error.strerror} (named for {key!r} in an scp file, "
                "whose relative paths start at the working directory)"
            )
            raise FileNotFoundError(error.errno, reason, error.filename) from None

    def _read(self, rxfilename: str, read_value: Callable[[Stream], Value]) -> Value:
        path, offset = split_offset(rxfilename)
        if path == rxfilename:
            with open_object(rxfilename) as stream:
                return read_value(stream)
        if self._open is None or self._open[0] != path:
            self.close()
            self._open = path, self._files.enter_context(open_stream(path))
        stream = self._open[1]
        try:
            stream.seek(offset)
            stream.read_header()
            return read_value(stream)
        except FormatError as error:
            raise type(error)(f"{path}, offset {offset}: {error}") from None

    def close(self) -> None:
        self._open = None
        self._files.close()
