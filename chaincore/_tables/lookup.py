"""Finds matrices by key in a table that may be a pipe, at no cost if the keys come in order."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any

import numpy as np

from chaincore._errors import FormatError
from chaincore._files import is_seekable
from chaincore._tables.matrices import Matrix
from chaincore._tables.script import Fetcher
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream
from chaincore._tables.table import Table, index_table, list_entries
from chaincore._tables.table_reader import read_table


class MatrixLookup:
    """Reads on until the key turns up, and notes where the entries on the way are.

    A matrix that a pipe brings too early waits in a temporary file. A key may come twice
    only if it is asked for each time it comes: otherwise nothing tells which matrix is meant.
    """

    def __init__(self, source: Source, resources: ExitStack) -> None:
        self._source = source
        self._resources = resources
        self._is_seekable = is_seekable(source.rxfilename)
        self._entries: Iterator[tuple[str, Any]] = resources.enter_context(
            closing(
                list_entries(source)  # type: ignore[type-var]
                if source.is_script or self._is_seekable
                else read_table(source, Stream.read_matrix)
            )
        )
        self._fetcher = resources.enter_context(closing(Fetcher()))
        self._passed: dict[str, str | int] = {}  # a location, or an offset in the waiting room
        self._seen: dict[str, str | None] = {}  # every key so far, and its location if it has one
        self._waiting_room: IO[bytes] | None = None
        self._whole_table: Table | None = None

    def get(self, key: str) -> Matrix | None:
        if key in self._passed:
            return self._load(key, self._passed[key])
        for next_key, entry in self._entries:
            if next_key == key:
                self._seen[key] = entry if isinstance(entry, str) else None
                return self._load(key, entry)
            self._note_unasked(next_key, entry)
            self._passed[next_key] = entry if isinstance(entry, str) else self._set_aside(entry)
        if not self._is_seekable:
            return None
        # The key may have been asked for before.
        if self._whole_table is None:
            self._whole_table = index_table(self._source)
        return self._whole_table.get(key)

    def check_the_rest(self) -> None:
        for key, entry in self._entries:
            self._note_unasked(key, entry)

    def _note_unasked(self, key: str, entry: str | Matrix) -> None:
        location = entry if isinstance(entry, str) else None
        if key in self._seen and (location is None or location != self._seen[key]):
            raise FormatError(f"{self._source} has the key {key!r} twice")
        self._seen[key] = location

    def _set_aside(self, matrix: Matrix) -> int:
        if self._waiting_room is None:
            self._waiting_room = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        offset = self._waiting_room.seek(0, 2)
        np.save(self._waiting_room, matrix)
        return offset

    def _load(self, key: str, entry: str | int | Matrix) -> Matrix:
        if isinstance(entry, str):
            return self._fetcher.fetch(key, entry, Stream.read_matrix)
        if isinstance(entry, int):
            assert self._waiting_room is not None
            self._waiting_room.seek(entry)
            matrix: Matrix = np.load(self._waiting_room)
            return matrix
        return entry


@contextmanager
def open_lookup(source: Source) -> Iterator[MatrixLookup]:
    """Leaving it reads the table to its end, so that damage there or a failed command shows."""
    with ExitStack() as resources:
        lookup = MatrixLookup(source, resources)
        yield lookup
        lookup.check_the_rest()
