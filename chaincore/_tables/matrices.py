"""Matrices, in tables and in files of their own."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore._arrays import as_array
from chaincore._files import Name, open_output, open_outputs
from chaincore._tables.opening import open_object
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream
from chaincore._tables.table_reader import read_table
from chaincore._tables.table_writer import write_table

Matrix = NDArray[np.floating[Any]]


def read_matrices(
    rspecifier: Name, *, allow_commands: bool = False
) -> Iterator[tuple[str, Matrix]]:
    """Reads a table of matrices, one entry at a time.

    Args:
        rspecifier: A file, or a specifier such as `ark:feats.ark` or `scp:feats.scp`.
        allow_commands: Whether the lines of an scp file may run commands.

    Yields:
        (key, (rows, columns) array): float32, or float64 if stored as binary doubles.

    Raises:
        FormatError: If the table is damaged, or holds something else.
    """
    return read_table(Source.parse(rspecifier, allow_commands=allow_commands), Stream.read_matrix)


def write_matrices(
    wspecifier: Name, items: Iterable[tuple[str, ArrayLike]] | Mapping[str, ArrayLike]
) -> None:
    """Writes a table of matrices: float64 as it is, all else as float32.

    Args:
        wspecifier: A file, or a specifier such as `ark,t:-` or `ark,scp:a.ark,a.scp`.
        items: (key, (rows, columns) array) pairs, or a mapping.

    Raises:
        ValueError: If a key has a space in it, or a value is no matrix. No file is changed then.
    """
    write_table(wspecifier, items, encode_matrix)


def read_matrix(path: Name) -> Matrix:
    """Reads a file of one matrix with no key, such as `final.mat` or `global_cmvn.stats`.

    Args:
        path: A file, `file:offset`, `-` or `command |`; binary or text.

    Returns:
        (rows, columns) float32, or float64 if stored as binary doubles.

    Raises:
        FormatError: If the file is damaged, or holds something else.
    """
    with open_object(path) as stream:
        return stream.read_matrix()


def write_matrix(path: Name, matrix: ArrayLike, *, binary: bool = True) -> None:
    """Writes a file of one matrix with no key: float64 as it is, all else as float32.

    Args:
        path: A file, `-` or `| command`.
        matrix: (rows, columns).
        binary: False gives Kaldi's text form.

    Raises:
        ValueError: If `matrix` is not a 2-D array of reals. No file is changed then.
    """
    encoded = encode_matrix(matrix, binary)
    with open_outputs() as outputs:
        open_output(outputs, path).write(encoded)


def encode_matrix(value: ArrayLike, binary: bool) -> bytes:
    matrix = as_array(value)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(f"expected a 2-D array of reals, got {matrix.dtype} of {matrix.shape}")
    if matrix.size == 0:
        matrix = matrix.reshape(0, 0)  # the only empty shape that Kaldi reads
    is_double = matrix.dtype.kind == "f" and matrix.dtype.itemsize >= 8
    matrix = np.ascontiguousarray(matrix, "<f8" if is_double else "<f4")
    if binary:
        shape = struct.pack("<bibi", 4, matrix.shape[0], 4, matrix.shape[1])
        return b"".join((b"\0BDM " if is_double else b"\0BFM ", shape, matrix.reshape(-1).data))
    row_format = "\n  " + ("%.17g " if is_double else "%.9g ") * matrix.shape[1]
    return f" [{''.join(row_format % tuple(row) for row in matrix.tolist()) or ' '}]\n".encode()


def skip_matrix(stream: Stream) -> None:
    """Passes over a matrix in a seekable file; plain floats are not even read."""
    if not (stream.binary and stream.accept("FM")):
        stream.read_matrix()
    elif size := 4 * stream.read_count() * stream.read_count():
        stream.skip(size)
