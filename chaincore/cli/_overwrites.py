"""Refuses a command line that would write over one of its inputs, or write one file twice."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click

from chaincore._files import FileId, Name, file_id, is_command, is_output_command, split_offset
from chaincore._tables import Source, read_script

_STDIN, _STDOUT = 0, 1


class OverwriteGuard:
    """Knows the files that a command will write, standard output among them."""

    def __init__(self, wxfilenames: Iterable[Name]) -> None:
        written: dict[FileId, Name] = {}
        for name in (file for wxfilename in wxfilenames for file in _files_written(wxfilename)):
            if name != "-" and Path(name).is_char_device():  # /dev/null, or a terminal
                continue
            identity = file_id(_STDOUT if name == "-" else name)
            if identity in written:
                raise click.UsageError(
                    f"{name} would be written twice, as it is also the output {written[identity]}"
                )
            written[identity] = name
        self.takes_standard_output = file_id(_STDOUT) in written
        if Path(f"/dev/fd/{_STDOUT}").is_file():
            written.setdefault(file_id(_STDOUT), "standard output")
        else:
            written.pop(file_id(_STDOUT), None)  # a terminal or a socket may be standard input too
        # A file that does not exist yet cannot be lost.
        self._at_risk: dict[FileId, Name] = {
            key: name for key, name in written.items() if not isinstance(key, str)
        }
        self._checked: set[Name] = set()

    def check(self, rxfilename: Name) -> None:
        """For a file, `file:offset`, `-` or `command |`."""
        if not self._at_risk:
            return
        if is_command(rxfilename):
            self._check_command(str(rxfilename))
        elif rxfilename == "-":
            self._check_file(_STDIN, "standard input")
        elif (path := split_offset(rxfilename)[0]) not in self._checked:
            self._check_file(path, path)
            self._checked.add(path)

    def watch(self, source: Source) -> Source:
        """Checks a table, and the files that its scp lines name.

        An scp file that comes through a pipe can be read only once. The source that is returned
        checks its lines as they come, which is still before any file is replaced.
        """
        self.check(source.rxfilename)
        if not (source.is_script and self._at_risk):
            return source
        watched = replace(source, check_entry=self.check)
        if source.rxfilename == "-" or not os.path.isfile(source.rxfilename):  # noqa: PTH113
            return watched
        for _ in read_script(watched):
            pass
        return source

    def _check_file(self, file: Name | int, shown: Name) -> None:
        if (name := self._at_risk.get(file_id(file))) is not None:
            raise click.UsageError(f"{name} would be written, but is also the input {shown}")

    def _check_command(self, command: str) -> None:
        """A command is taken to read every file that it names, also behind `ark:` or `--x=`."""
        for before, word in pairwise(["", *_words(command)]):
            if before == ">>":  # its messages may go to the same log as ours
                continue
            # Inside a quoted program, a lone * multiplies.
            for pattern in {word} | set(re.split(r"[\s:=,|]+", word)) - {"*"}:
                for path in map(Path, glob.glob(_expanded(pattern))):  # noqa: PTH207
                    self._check_file(path, path)
                    is_script = path.suffix == ".scp" or word.startswith("scp")
                    if is_script and path not in self._checked:
                        with suppress(ValueError, OSError):  # the command may know better
                            self.watch(Source(path, is_script=True, allow_commands=True))


def _files_written(wxfilename: Name) -> Iterator[Name]:
    """Of a command, only the redirections are known."""
    if not is_output_command(wxfilename):
        yield wxfilename
        return
    for word, following in pairwise(_words(str(wxfilename))):
        if word in (">", ">|", "&>"):
            yield Path(_expanded(following))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a quote is left open
        return command.split()


def _expanded(word: str) -> str:
    return os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111 (it must not raise)
