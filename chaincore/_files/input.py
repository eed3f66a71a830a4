"""Opens what Kaldi calls an rxfilename: a file, `file:offset`, `-` or `command |`."""

import errno
import io
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from chaincore._errors import FormatError
from chaincore._files.guard import note_inputs
from chaincore._files.gzip import Gunzipped
from chaincore._files.kinds import refuse_unreadable
from chaincore._files.names import Name, is_command, split_offset

_GZIP_FIRST_BYTE = b"\x1f"
# A larger buffer would read ahead, and so report a failed command before the entries that it gave.
_PEEK_ONLY = 1


class CommandError(FormatError, OSError):
    """A command in a pipe failed, so what went through the pipe cannot be trusted."""


def check_exit_status(process: subprocess.Popen[bytes]) -> None:
    status = process.wait()
    if status != 0:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        raise CommandError(f"the command {process.args!r} {ending}")


def is_seekable(rxfilename: Name) -> bool:
    """Whether this is an ordinary file, which can be read again and in any order at no cost."""
    path = Path(split_offset(rxfilename)[0])
    if rxfilename == "-" or is_command(rxfilename) or not stat.S_ISREG(path.stat().st_mode):
        return False
    with path.open("rb") as file:
        return file.read(1) != _GZIP_FIRST_BYTE


class _CommandOutput(io.RawIOBase):
    """A command's standard output, which ends in an error if the command failed."""

    def __init__(self, command: str) -> None:
        self._process = subprocess.Popen(command, shell=True, stdout=subprocess.PIPE, bufsize=0)
        self._pipe: Any = self._process.stdout

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._pipe.readinto(buffer)
        if count == 0:
            check_exit_status(self._process)
        return count

    def close(self) -> None:
        self._pipe.close()
        self._process.terminate()
        self._process.wait()
        super().close()


@contextmanager
def open_file(rxfilename: Name) -> Iterator[Any]:
    """A binary file of the bytes that `rxfilename` names, unpacked if they are gzipped."""
    note_inputs([rxfilename])
    with ExitStack() as stack:
        file: Any
        if rxfilename == "-":
            if sys.stdin is None:
                raise OSError(errno.EBADF, "it is closed", "standard input")
            file = io.BufferedReader(sys.stdin.buffer)
            stack.callback(file.detach)
        elif is_command(rxfilename):
            command = str(rxfilename).strip().removesuffix("|").strip()
            file = stack.enter_context(io.BufferedReader(_CommandOutput(command), _PEEK_ONLY))
        else:
            file = stack.enter_context(Path(rxfilename).open("rb"))
        refuse_unreadable(file.peek(1), rxfilename)
        if file.peek(1).startswith(_GZIP_FIRST_BYTE):
            file = stack.enter_context(Gunzipped(file))
        yield file
