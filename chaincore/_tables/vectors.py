"""Tables of vectors, such as i-vectors, and of alignments, which are vectors of integers."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore._arrays import Ints, as_array, as_int32
from chaincore._errors import FormatError
from chaincore._files import Name
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream
from chaincore._tables.table_reader import read_table
from chaincore._tables.table_writer import write_table

Vector = NDArray[np.floating[Any]]

# In a binary alignment, every integer follows a byte that gives its size.
_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])
_INTEGER = re.compile(rb"[+-]?[0-9]{1,10}")
_LONGEST_LINE = 1 << 24  # bytes, as in Stream


def read_vectors(rspecifier: Name, *, allow_commands: bool = False) -> Iterator[tuple[str, Vector]]:
    """Reads a table of vectors, such as the i-vectors of `ivector-extract`.

    Args:
        rspecifier: A file, or a specifier such as `ark:ivectors.ark` or `scp:ivectors.scp`.
        allow_commands: Whether the lines of an scp file may run commands.

    Yields:
        (key, (dim,) array): float32, or float64 if stored as binary doubles.

    Raises:
        FormatError: If the table is damaged, or holds something else.
    """
    return read_table(Source.parse(rspecifier, allow_commands=allow_commands), read_vector)


def write_vectors(
    wspecifier: Name, items: Iterable[tuple[str, ArrayLike]] | Mapping[str, ArrayLike]
) -> None:
    """Writes a table of vectors: float64 as it is, all else as float32.

    Args:
        wspecifier: A file, or a specifier such as `ark,t:-` or `ark,scp:a.ark,a.scp`.
        items: (key, (dim,) array) pairs, or a mapping.

    Raises:
        ValueError: If a key has a space in it, or a value is no vector. No file is changed then.
    """
    write_table(wspecifier, items, _encode_vector)


def read_alignments(
    rspecifier: Name, *, allow_commands: bool = False
) -> Iterator[tuple[str, Ints]]:
    """Reads a table of integer vectors, such as the transition-ids of `ali.1.gz`.

    Args:
        rspecifier: A file, which may be gzipped, or a specifier such as `scp:ali.scp`.
        allow_commands: Whether the lines of an scp file may run commands.

    Yields:
        (key, (frames,) int32 array). `TransitionModel.pdf_ids` maps transition-ids to pdfs.

    Raises:
        FormatError: If the table is damaged, or holds something else.
    """
    return read_table(Source.parse(rspecifier, allow_commands=allow_commands), read_alignment)


def write_alignments(
    wspecifier: Name, items: Iterable[tuple[str, ArrayLike]] | Mapping[str, ArrayLike]
) -> None:
    """Writes a table of integer vectors.

    Args:
        wspecifier: A file, which is gzipped if it ends in `.gz`, or a specifier such as `ark,t:-`.
        items: (key, (frames,) array of whole numbers) pairs, or a mapping.

    Raises:
        ValueError: If a key has a space in it, or a value is no vector of 32-bit integers. No file
            is changed then.
    """
    write_table(wspecifier, items, _encode_alignment)


def read_vector(stream: Stream) -> Vector:
    # Stream.read_vector would join the rows of a text matrix.
    if stream.binary:
        return stream.read_vector()
    if stream.peek_bytes(256).lstrip()[:1] not in (b"[", b""):
        raise FormatError("expected a vector, which begins with [")
    matrix = stream.read_matrix()
    if len(matrix) > 1:
        raise FormatError(f"expected a vector, found a matrix of {len(matrix)} rows")
    return matrix.reshape(-1)


def read_alignment(stream: Stream) -> Ints:
    if stream.binary:
        size = stream.read_count() * _SIZED_INT.itemsize
        entries = np.frombuffer(stream.read_bytes(size), _SIZED_INT)
        if (entries["size"] != 4).any():
            raise FormatError("expected a vector of 32-bit integers")
        return entries["value"].astype(np.int32)
    words = _read_last_or_whole_line(stream).split()
    for word in words:
        if not (_INTEGER.fullmatch(word) and -(2**31) <= int(word) < 2**31):
            raise FormatError(f"expected a 32-bit integer, found {repr(word[:24])[1:]}")
    return np.array(list(map(int, words)), np.int32)


def _read_last_or_whole_line(stream: Stream) -> bytes:
    """Unlike `Stream.read_line`, takes a last line that has no ending."""
    size = 256
    while not (end := re.search(rb"[\r\n]", ahead := stream.peek_bytes(size))):
        if len(ahead) < size:
            return stream.read_bytes(len(ahead))
        if size >= _LONGEST_LINE:
            raise FormatError(f"a line is past the limit of {_LONGEST_LINE} bytes")
        size *= 2
    return stream.read_bytes(end.end())


def _encode_vector(value: ArrayLike, binary: bool) -> bytes:
    vector = as_array(value)
    if vector.ndim != 1 or vector.dtype.kind not in "biuf":
        raise ValueError(f"expected a 1-D array of reals, got {vector.dtype} of {vector.shape}")
    is_double = vector.dtype.kind == "f" and vector.dtype.itemsize >= 8
    vector = vector.astype("<f8" if is_double else "<f4")
    if binary:
        mark = b"\0BDV " if is_double else b"\0BFV "
        return mark + struct.pack("<bi", 4, len(vector)) + vector.tobytes()
    numbers = ("%.17g " if is_double else "%.9g ") * len(vector) % tuple(vector.tolist())
    return f" [ {numbers}]\n".encode()


def _encode_alignment(value: ArrayLike, binary: bool) -> bytes:
    alignment = as_int32("an alignment", value)
    if alignment.ndim != 1:
        raise ValueError(f"expected a 1-D array of integers, got the shape {alignment.shape}")
    if not binary:
        return ("%d " * len(alignment) % tuple(alignment.tolist()) + "\n").encode()
    entries = np.empty(len(alignment) + 1, _SIZED_INT)
    entries["size"] = 4
    entries["value"] = np.append(len(alignment), alignment)
    return b"\0B" + entries.tobytes()
