"""Unpacks gzip data, and stops where a little of it expands without end."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from chaincore._errors import FormatError

# Graphs, egs and models seldom shrink ten times, and a run of one byte 1,000 times.
_MOST_EXPANSION = 100
# So many bytes may expand more: a file's first, and each object's, which may be all zeros.
_FREE_AT_START = 1 << 20
_FREE_IN_AN_OBJECT = 1 << 26
_BLOCK = 1 << 18


class _Counted:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.count = 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.count += len(data)
        return data

    def seek(self, offset: int) -> int:
        return self._file.seek(offset)


class Gunzipped(io.BufferedIOBase):
    """The unpacked bytes of `file`, which stays open. Damage is a FormatError."""

    def __init__(self, file: IO[bytes]) -> None:
        self._packed = _Counted(file)
        self._unpacked = gzip.GzipFile(fileobj=self._packed, mode="rb")
        self._count, self._free = 0, _FREE_AT_START

    def begin_object(self) -> None:
        """Counts afresh: an archive's entries need not be in memory together."""
        self._count = self._packed.count = 0
        self._free = _FREE_IN_AN_OBJECT

    def readable(self) -> bool:
        return True

    def read1(self, size: int = _BLOCK) -> bytes:
        with _reporting_damage():
            data = self._unpacked.read1(min(size, _BLOCK))
        self._count += len(data)
        if self._count > max(self._free, _MOST_EXPANSION * self._packed.count):
            raise FormatError(
                f"the gzip data expands past the limit of {_MOST_EXPANSION} times its size; "
                "if you trust it, unpack it with gunzip"
            )
        return data

    def read(self, size: int | None = -1) -> bytes:
        """With no size, all the rest as one object. With one, perhaps fewer bytes."""
        if size is not None and size >= 0:
            return self.read1(size)
        self.begin_object()
        return b"".join(iter(self.read1, b""))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _reporting_damage():
            return self._unpacked.seek(offset, whence)


def gunzip(packed: bytes) -> bytes:
    return Gunzipped(io.BytesIO(packed)).read()


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged or cut short ({error})") from None
