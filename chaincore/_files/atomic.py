"""The one place that decides how an output is written.

| If the output's name leads to                    | then the output is                       |
| an open descriptor, such as /dev/stdout          | written there, so that `>> log` appends  |
| a device or a pipe                               | written in place                         |
| a file that is read-only                         | refused                                  |
| any other file, or nothing                       | written to a draft, which is renamed     |
"""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from chaincore._files.draft import Draft, blaming, replace_targets
from chaincore._files.guard import note_output, note_replaceable, release_outputs
from chaincore._files.names import file_id

FileName = str | os.PathLike[str]


class Outputs:
    """Files that change together or not at all. `open_outputs` makes one."""

    def __init__(self, streams: ExitStack, resources: ExitStack) -> None:
        self.streams = streams  # closed first: if one of them fails, no file changes
        self.resources = resources  # closed last
        self.drafts: list[Draft] = []

    def open(self, path: FileName, *, follow_link: bool = True) -> BinaryIO:
        """Opens an output. Without `follow_link`, a symbolic link is replaced, not its target."""
        name = os.fspath(path)
        with blaming(name):
            note_output(Path(name))
            if not follow_link and Path(name).is_symlink():
                file = self._draft(name, Path(name).absolute())
            elif is_written_in_place(name):
                file = self.resources.enter_context(_open_in_place(name))
            else:
                check_writable(name)
                file = self._draft(name, Path(os.path.realpath(name)))
        return self.buffer(name, file.write)

    def discard(self, path: FileName) -> None:
        """Leaves the file as it was, although it has been opened."""
        self.drafts = [draft for draft in self.drafts if draft.name != os.fspath(path)]

    def buffer(self, name: str, write: Callable[[Any], int]) -> BinaryIO:
        """A buffered file over a raw `write`, whose errors name it."""
        return self.streams.enter_context(_closed_after(io.BufferedWriter(_Sink(name, write))))

    def _draft(self, name: str, target: Path) -> io.FileIO:
        self.drafts.append(Draft(name, target, self.resources))
        return self.drafts[-1].file


@contextmanager
def open_outputs() -> Iterator[Outputs]:
    """Gives an `Outputs`, whose files all appear if the block ends without an error."""
    with ExitStack() as resources:
        with ExitStack() as streams:
            outputs = Outputs(streams, resources)
            yield outputs
        release_outputs(draft.target for draft in outputs.drafts)
        replace_targets(outputs.drafts)


@contextmanager
def atomic_write(path: FileName) -> Iterator[BinaryIO]:
    """Gives a file that takes the place of `path` if the block ends without an error."""
    with open_outputs() as outputs:
        yield outputs.open(path)


def is_written_in_place(path: FileName) -> bool:
    status = _status(path)
    return status is not None and (
        not stat.S_ISREG(status.st_mode) or descriptor_of(path) is not None
    )


def check_writable(path: FileName) -> None:
    """Refuses a file that is read-only, which a rename would replace, or an input of the run."""
    note_replaceable(path)
    status = _status(path)
    if status is not None and not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(path))


def descriptor_of(path: FileName) -> int | None:
    """Returns N for a name such as /dev/fd/N, and 1 or 2 for a file that they are redirected to."""
    link = Path(path)
    for _ in range(40):  # as many links as Linux follows
        folder = os.path.realpath(link.parent)
        if re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd", folder):
            return int(link.name) if link.name.isdecimal() else None
        if not link.is_symlink():
            break
        link = folder / link.readlink()
    return next((n for n in (1, 2) if link.is_file() and file_id(n) == file_id(link)), None)


def _status(path: FileName) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None


def _open_in_place(name: str) -> io.FileIO:
    descriptor = descriptor_of(name)
    if descriptor is None:
        return io.FileIO(name, "wb")
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()  # what was printed earlier comes first
    # Opening it by name would empty the file, and start at its beginning.
    return io.FileIO(descriptor, "wb", closefd=False)


class _Sink(io.RawIOBase):
    def __init__(self, name: str, write: Callable[[Any], int]) -> None:
        self._name, self._write = name, write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with blaming(self._name):
            return self._write(data)


@contextmanager
def _closed_after(file: BinaryIO) -> Iterator[BinaryIO]:
    try:
        yield file
    except BaseException:
        with suppress(OSError):  # so that the first error is the one reported
            file.close()
        raise
    file.close()
