"""Finds the bytes of an FST and hands them to the parser."""

from __future__ import annotations

import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, cast

import numpy as np

from chaincore import _core
from chaincore._arrays import ARC_DTYPE
from chaincore._errors import FormatError
from chaincore._files import gunzip, refuse_unreadable


class _OpenFstObject(Protocol):
    def write_to_string(self) -> bytes: ...


class _KaldifstObject(Protocol):
    def write(self, filename: str, /) -> bool: ...


_Stored = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
FstSource = _Stored | _OpenFstObject | _KaldifstObject

_ENOUGH_TO_TELL = 256
_GZIP_MAGIC = b"\x1f\x8b"
_KALDI_BINARY_MARK = b"\0B"
_FST_MAGIC = b"\xd6\xfd\xb2\x7e"


class SymbolTables(NamedTuple):
    """{id: symbol} for each side of an FST, or None where its file has no table."""

    input: dict[int, str] | None
    output: dict[int, str] | None


def parse_source(source: FstSource, acceptor: bool | None, keeps_outputs: bool) -> _core._FstArrays:
    with _contents(source) as contents:
        if contents.isspace() and _archive_entry(source):  # as Kaldi writes an empty FST in text
            return -1, np.empty(0, ARC_DTYPE), np.empty(0, np.float32)
        return _core.parse_fst(contents, acceptor, keeps_outputs)


def read_symbol_tables(source: FstSource) -> SymbolTables:
    """The tables in the header of an OpenFst binary file of any type, such as `ngram`.

    Of symbols that share an id, the first is kept. Raises FormatError.
    """
    with _contents(source) as contents:
        return SymbolTables(*map(_as_table, _core.parse_symbol_tables(contents)))


def _as_table(pairs: list[tuple[int, bytes]] | None) -> dict[int, str] | None:
    if pairs is None:
        return None
    table: dict[int, str] = {}
    for number, name in pairs:
        try:
            table.setdefault(number, name.decode())
        except UnicodeDecodeError:
            raise FormatError(f"symbol {number} is not UTF-8: {name!r:.60}") from None
    return table


@contextmanager
def _contents(source: FstSource) -> Iterator[bytes]:
    """The FST's bytes. A FormatError inside the block gets the name of their file."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield _decompressed(bytes(source))
    elif isinstance(source, str | os.PathLike):
        with _naming(os.fspath(source)):
            entry = _archive_entry(source)
            yield _read_entry(*entry) if entry else _decompressed(Path(source).read_bytes())
    elif hasattr(source, "write_to_string"):
        yield source.write_to_string()
    elif "kaldifst" in type(source).__module__:
        yield binary_form(cast(_KaldifstObject, source))
    elif hasattr(source, "read") and isinstance(source.read(0), bytes):
        with _naming(getattr(source, "name", "the stream")):
            yield _decompressed(source.read())
    else:
        kind = type(source).__name__
        raise TypeError(f"expected an FST, a path, bytes or a binary file, not {kind}")


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None


def binary_form(graph: _KaldifstObject) -> bytes:
    """Returns the graph as OpenFst's bytes, through a file, since kaldifst writes only to files."""
    with tempfile.NamedTemporaryFile() as file:
        if not graph.write(file.name):
            raise OSError(f"kaldifst could not write its graph to {file.name}")
        return file.read()


def _decompressed(contents: bytes) -> bytes:
    refuse_unreadable(contents[:_ENOUGH_TO_TELL], "this")
    return gunzip(contents) if contents.startswith(_GZIP_MAGIC) else contents


def _archive_entry(source: FstSource) -> tuple[Path, int] | None:
    """The two parts of "file.ark:offset", unless a file has that whole name."""
    if not isinstance(source, str | os.PathLike):
        return None
    entry = re.fullmatch(r"(.+):([0-9]{1,18})", os.fspath(source))
    return (Path(entry[1]), int(entry[2])) if entry and not Path(source).exists() else None


def _read_entry(path: Path, offset: int) -> bytes:
    size = path.stat().st_size
    if offset >= size:
        raise FormatError(f"the offset is past the end of the file, which has {size} bytes")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as archive:
        is_marked = archive[offset : offset + 2] == _KALDI_BINARY_MARK
        if is_marked or archive[offset : offset + 4] == _FST_MAGIC:
            first = offset + 2 * is_marked
            return archive[first : _core.parse_binary_fst(archive, first)[1]]
        # In text, Kaldi starts an FST on a new line and ends it with an empty one.
        if archive[offset : offset + 1] not in b"\r\n":
            raise FormatError("no FST begins at this offset")
        end = re.compile(rb"\n\r*\n|\r\r(?!\n)").search(archive, offset)
        if end is None:
            raise FormatError("the archive is cut short: no empty line ends the FST")
        return archive[offset : end.end()]
