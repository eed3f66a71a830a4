"""Finds the bytes of an FST and hands them to the parser."""

from __future__ import annotations

import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import numpy as np

from chaincore import _core
from chaincore._arrays import ARC_DTYPE
from chaincore._errors import FormatError
from chaincore._files import gunzip


class _OpenFstObject(Protocol):
    def write_to_string(self) -> bytes: ...


class _KaldifstObject(Protocol):
    def write(self, filename: str, /) -> bool: ...


_Stored = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
FstSource = _Stored | _OpenFstObject | _KaldifstObject

_GZIP_MAGIC = b"\x1f\x8b"
_KALDI_BINARY_MARK = b"\0B"
_FST_MAGIC = b"\xd6\xfd\xb2\x7e"


def parse_source(source: FstSource, acceptor: bool | None) -> _core._FstArrays:
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.parse_fst(_decompressed(bytes(source)), acceptor)
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with _naming(name):
            entry = re.fullmatch(r"(.+):([0-9]{1,18})", name)
            if entry and not Path(name).exists():
                return _parse_archive_entry(Path(entry[1]), int(entry[2]), acceptor)
            return parse_source(Path(name).read_bytes(), acceptor)
    if hasattr(source, "write_to_string"):
        return parse_source(source.write_to_string(), acceptor)
    if "kaldifst" in type(source).__module__:
        return parse_source(binary_form(cast(_KaldifstObject, source)), acceptor)
    if hasattr(source, "read") and isinstance(source.read(0), bytes):
        with _naming(getattr(source, "name", "the stream")):
            return parse_source(source.read(), acceptor)
    raise TypeError(f"expected an FST, a path, bytes or a binary file, not {type(source).__name__}")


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
    return gunzip(contents) if contents.startswith(_GZIP_MAGIC) else contents


def _parse_archive_entry(path: Path, offset: int, acceptor: bool | None) -> _core._FstArrays:
    size = path.stat().st_size
    if offset >= size:
        raise FormatError(f"the offset is past the end of the file, which has {size} bytes")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as archive:
        if archive[offset : offset + 2] == _KALDI_BINARY_MARK:
            return _core.parse_binary_fst(archive, offset + 2)[0]
        if archive[offset : offset + 4] == _FST_MAGIC:
            return _core.parse_binary_fst(archive, offset)[0]
        # In text, Kaldi starts an FST on a new line and ends it with an empty one.
        if archive[offset : offset + 1] not in b"\r\n":
            raise FormatError("no FST begins at this offset")
        end = re.compile(rb"\n\r*\n|\r\r(?!\n)").search(archive, offset)
        if end is None:
            raise FormatError("the archive is cut short: no empty line ends the FST")
        text = archive[offset : end.end()]
    if text.isspace():  # no start state, no arcs and no final costs
        return -1, np.empty(0, ARC_DTYPE), np.empty(0, np.float32)
    return _core.parse_fst(text, acceptor)
