"""Keeps a command from writing over a file that it reads, and from writing one file twice.

Inputs are noted as Python opens them, so no command keeps a list. Outputs are noted by
`Outputs`. Outside `guarded` nothing is checked: a program may rewrite a table from itself.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from chaincore._files.names import FileId, Name, file_id, is_command, split_offset
from chaincore._files.shell import files_read_by

_STDIN, _STDOUT = Path("/dev/stdin"), Path("/dev/stdout")


class OverwriteError(Exception):
    """It is no ValueError or OSError, since those fail only one utterance of a corpus."""


class _Guard:
    def __init__(self) -> None:
        # Inputs wait here until some output exists, as most runs have no file to lose.
        self._waiting: deque[Iterable[Name]] = deque()
        self._seen: set[Name] = set()
        self._read: dict[FileId, Name] = {}
        self._at_risk: dict[FileId, Name] = {}
        self._clash = ""
        self.written: dict[str, Name] = {}  # by real path

    def add_inputs(self, rxfilenames: Iterable[Name]) -> None:
        """Raises only for these inputs, since any library's thread comes here to open a file."""
        if not self._at_risk:
            self._waiting.append(rxfilenames)
            return
        for rxfilename in rxfilenames:
            name = rxfilename if is_command(rxfilename) else split_offset(rxfilename)[0]
            if name not in self._seen:
                self._look_up(name)
                self._seen.add(name)

    def add_output(self, path: Name, shown: Name) -> None:
        if os.path.isfile(path):  # noqa: PTH113 (Path raises for a name that is too long)
            identity = file_id(path)
            self._at_risk.setdefault(identity, shown)
            self._compare(identity)
        self.check()

    def check(self) -> None:
        """A clash is raised again on every call, in case other code has caught it."""
        while self._at_risk and self._waiting:
            self.add_inputs(self._waiting.popleft())
        if self._clash:
            raise OverwriteError(self._clash)

    def _look_up(self, name: Name) -> None:
        if is_command(name):
            self.add_inputs(files_read_by(str(name)))
            return
        identity = file_id(_STDIN if name == "-" else name)
        self._read.setdefault(identity, "standard input" if name == "-" else name)
        self._compare(identity)

    def _compare(self, identity: FileId) -> None:
        output, source = self._at_risk.get(identity), self._read.get(identity)
        if output and source:
            self._clash = f"{output} would be written, but is also the input {source}"
            raise OverwriteError(self._clash)

    def forget_output(self, identity: FileId) -> None:
        self._at_risk.pop(identity, None)


_guards: list[_Guard] = []
_listeners: list[Callable[[Iterable[Name]], None]] = []


@contextmanager
def guarded() -> Iterator[None]:
    """Within the block, an output that is also an input raises OverwriteError."""
    _guards.append(guard := _Guard())
    try:
        guard.add_output(_STDOUT, "standard output")
        with listening_for_inputs(guard.add_inputs):
            yield
    finally:
        _guards.remove(guard)


@contextmanager
def listening_for_inputs(listener: Callable[[Iterable[Name]], None]) -> Iterator[None]:
    """A worker listens too, and hands what it has read to the process that writes."""
    _hear_opened_files()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def note_inputs(rxfilenames: Iterable[Name]) -> None:
    """For inputs that Python does not open itself, or has not opened yet.

    A generator runs only if there is a file to lose.
    """
    if _listeners:
        _listeners[-1](rxfilenames)


def note_replaceable(path: Name) -> None:
    """For a file that may be written later, so that a clash is found before the work."""
    if _guards:
        _guards[-1].add_output(path, path)


def note_output(wxfilename: Name) -> None:
    """For a file, or `-`, that is about to be opened for writing."""
    if not _guards or (wxfilename != "-" and Path(wxfilename).is_char_device()):
        return  # /dev/null and a terminal take any number of outputs
    path, written = _STDOUT if wxfilename == "-" else wxfilename, _guards[-1].written
    if (real_path := os.path.realpath(path)) in written:
        raise OverwriteError(
            f"{wxfilename} would be written twice, as it is also the output {written[real_path]}"
        )
    written[real_path] = wxfilename
    _guards[-1].add_output(path, wxfilename)


def release_outputs(paths: Iterable[Path]) -> None:
    """The last check before these files are replaced, after which others may get their inodes."""
    if _guards:
        _guards[-1].check()
        for path in paths:
            _guards[-1].forget_output(file_id(path))


def is_standard_output_taken() -> bool:
    """Whether an output has gone there, so that the totals must go to standard error."""
    return bool(_guards) and os.path.realpath(_STDOUT) in _guards[-1].written


@cache
def _hear_opened_files() -> None:
    sys.addaudithook(_on_audit_event)  # a hook cannot be removed, so it is added once


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _listeners:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & os.O_WRONLY:
            note_inputs([Path(os.fsdecode(path))])
