from collections.abc import Callable
from io import BufferedIOBase
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Value = TypeVar("_Value")

class Stream:
    """Reads Kaldi's primitives, in binary or text as `binary` says. Bad data is a FormatError."""

    binary: bool
    def __init__(self, file: BufferedIOBase) -> None: ...
    @property
    def offset(self) -> int:
        """Of the next unread byte."""
    def seek(self, offset: int) -> None: ...
    def skip(self, count: int) -> None:
        """Seeks past `count` bytes, at least one, and checks that they exist."""
    def read_bytes(self, count: int) -> bytes: ...
    def peek_bytes(self, count: int) -> bytes:
        """Fewer than `count` only at the end of the file."""
    def parse_with(self, parse: Callable[[memoryview, int], tuple[_Value, int]]) -> _Value:
        """Calls `parse(buffer, start) -> (value, end)`, with more data after each TruncatedError.

        Positions in the buffer equal those in the file modulo 16, as OpenFst's padding needs.
        """
    def at_end(self) -> bool:
        """Skips white space, and tells whether nothing else is left."""
    def read_key(self) -> str | None:
        """The key of an archive's next entry, or None after the last."""
    def read_header(self) -> None:
        """Sets `binary` by whether the binary mark comes next."""
    def read_token(self) -> str: ...
    def peek_token(self) -> str: ...
    def accept(self, token: str) -> bool:
        """Reads `token` if it comes next."""
    def expect(self, token: str) -> None: ...
    def read_line(self) -> bytes:
        """The rest of the line, without its ending."""
    def read_int(self) -> int: ...
    def read_count(self) -> int:
        """An integer that is not negative."""
    def read_real(self) -> float: ...
    def read_bool(self) -> bool: ...
    def read_int_vector(self) -> NDArray[np.int32]: ...
    def read_int_pairs(self) -> NDArray[np.int32]:
        """(count, 2)."""
    def read_vector(self) -> NDArray[np.floating[Any]]:
        """float64 if stored so in binary, else float32."""
    def read_matrix(self) -> NDArray[np.floating[Any]]:
        """A plain, compressed or sparse matrix; float64 if stored so in binary, else float32."""
