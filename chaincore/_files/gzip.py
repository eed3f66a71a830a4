"""Unpacks gzip data, and refuses data that expands far more than real files do."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from chaincore._errors import FormatError

# Graphs, egs and models seldom compress by more than 10 times, and a repeated byte by 1,000 times.
_MOST_EXPANSION = 100
# The limit applies only after this many unpacked bytes, of a file or of one object in it. An object
# is allowed more, because a real matrix may be all zeros.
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
        """Restarts the count of bytes, since an archive's entries are not in memory together."""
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
        """Reads at most `size` bytes or, with no size, all the rest, which counts as one object."""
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
