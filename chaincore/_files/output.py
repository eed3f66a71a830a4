"""Opens what Kaldi calls a wxfilename: a file, `-` or `| command`."""

import errno
import gzip
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from chaincore._files.atomic import Outputs, is_written_in_place
from chaincore._files.guard import note_output
from chaincore._files.input import CommandError, check_exit_status
from chaincore._files.names import Name, is_output_command
from chaincore._files.shell import files_written_by


def is_stream(wxfilename: Name) -> bool:
    """Whether what is written goes out at once, and cannot be taken back."""
    return wxfilename == "-" or is_output_command(wxfilename) or is_written_in_place(wxfilename)


def open_output(outputs: Outputs, wxfilename: Name) -> Any:
    """A binary file that `outputs` closes. An ordinary file is gzipped if its name ends in .gz."""
    name = os.fspath(wxfilename)
    if wxfilename == "-":
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed", "standard output")
        note_output(wxfilename)
        sys.stdout.flush()
        return outputs.buffer("standard output", _write_standard_output)
    if is_output_command(wxfilename):
        for path in files_written_by(name):
            note_output(path)
        return outputs.buffer(name, outputs.streams.enter_context(_run(name[1:].strip())))
    file = outputs.open(wxfilename)
    if name.endswith(".gz") and not is_stream(wxfilename):
        return outputs.streams.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
    return file


def _write_standard_output(data: Any) -> int:
    count = sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
    return count


@contextmanager
def _run(command: str) -> Iterator[Callable[[Any], int]]:
    """Gives a function that writes to the command, which must read it all and succeed."""
    process = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, bufsize=0)
    pipe: Any = process.stdin

    def write(data: Any) -> int:
        try:
            return int(pipe.write(data))
        except BrokenPipeError:
            check_exit_status(process)
            raise CommandError(f"the command {command!r} stopped reading before the end") from None

    try:
        yield write
    finally:
        pipe.close()
        process.wait()
    check_exit_status(process)
