"""Tables read by key."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from chaincore._errors import FormatError
from chaincore._files import Name, is_seekable, split_offset
from chaincore._pickling import PicklesAsArguments
from chaincore._tables.eg_parser import read_example
from chaincore._tables.egs import with_key
from chaincore._tables.fsts import FST_FIRST_BYTE, read_fst
from chaincore._tables.matrices import skip_matrix
from chaincore._tables.script import Fetcher, read_script
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream
from chaincore._tables.table_reader import read_archive
from chaincore._tables.vectors import read_alignment


def read_any(stream: Stream) -> Any:
    """An eg, an FST, a matrix, a binary vector or an alignment, told by how it begins."""
    start = stream.peek_bytes(16)
    if stream.binary and start.startswith((b"FV ", b"DV ")):
        return stream.read_vector()
    if re.match(rb"\x04" if stream.binary else rb"\d[\d ]*(\r|\n|$)", start):
        return read_alignment(stream)
    if start.lstrip().startswith(b"<"):
        return read_example(stream)
    if start.lstrip().startswith((b"[", b"rows=")):
        return stream.read_matrix()
    if start.startswith(FST_FIRST_BYTE) or (not stream.binary and start[:1].isspace()):
        return read_fst(stream)
    if stream.binary or len(start) < 16:
        return stream.read_matrix()
    raise FormatError("expected an eg, an FST or a matrix; if this is an scp file, use scp:")


def _skip_any(stream: Stream) -> None:
    if stream.peek_bytes(3) == b"FM ":
        skip_matrix(stream)
    else:
        read_any(stream)


def list_entries(source: Source) -> Iterator[tuple[str, str]]:
    """(key, location) of each entry, for a Fetcher. An archive is read through to find them."""
    if source.is_script:
        return read_script(source)
    if not is_seekable(source.rxfilename):
        raise ValueError(f"{source} must be a plain file or an scp file to be read by key")
    path = split_offset(source.rxfilename)[0]
    return ((key, f"{path}:{offset}") for key, offset, _ in read_archive(source, _skip_any))


class Table(Mapping[str, Any], PicklesAsArguments):
    """What `open_table` gives. It holds no open file, so threads and processes can share it."""

    def __init__(self, locations: dict[str, str]) -> None:
        self._locations = locations

    def __getitem__(self, key: str) -> Any:
        with closing(Fetcher()) as fetcher:
            return with_key(key, fetcher.fetch(key, self._locations[key], read_any))

    def __contains__(self, key: object) -> bool:
        return key in self._locations

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)

    def __repr__(self) -> str:
        return f"<Kaldi table of {len(self)} entries>"

    def _arguments(self) -> dict[str, Any]:
        return {"locations": self._locations}


def index_table(source: Source) -> Table:
    locations: dict[str, str] = {}
    for key, location in list_entries(source.anchored()):
        if locations.setdefault(key, location) != location:
            raise FormatError(f"{source} has the key {key!r} twice, so it cannot be read by key")
    return Table(locations)


def open_table(scp: Name, *, allow_commands: bool = False) -> Table:
    """Opens a table to be read by key.

    Args:
        scp: An scp file or a plain archive, as a path or an rspecifier.
        allow_commands: Whether the lines of the scp file may run commands.

    Returns:
        A mapping from key to array, `Fst` or `ChainExample`, each read when it is asked for. A
        vector in text comes as a matrix of one row, since the two look alike.

    Raises:
        FormatError: If the table is damaged, or has a key twice.
        ValueError: If an archive is gzipped or comes through a pipe.
    """
    return index_table(Source.parse(scp, allow_commands=allow_commands))
