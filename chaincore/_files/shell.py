"""The files that a shell command names. What another program really opens cannot be seen."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

_BETWEEN_NAMES = re.compile(r"[\s:=,|\[]+")


def files_read_by(command: str) -> Iterator[Path]:
    """Every file that it names, also behind `ark:` or `--x=`, and those in its scp files."""
    for before, word in pairwise(["", *_words(command)]):
        if before == ">>":  # its messages may go to the same log as ours
            continue
        # Inside a quoted program, a lone * multiplies.
        for pattern in {word, *_BETWEEN_NAMES.split(word)} - {"*"}:
            for path in map(Path, glob.glob(_expanded(pattern))):  # noqa: PTH207
                yield path
                if (path.suffix == ".scp" or word.startswith("scp")) and path.is_file():
                    yield from _files_in_script(path)


def files_written_by(command: str) -> Iterator[Path]:
    """The targets of its redirections."""
    for word, following in pairwise(_words(command)):
        if word in (">", ">|", "&>"):
            yield Path(_expanded(following))


def _files_in_script(path: Path) -> Iterator[Path]:
    with suppress(OSError), path.open("rb") as lines:
        for line in lines:
            names = _BETWEEN_NAMES.split(os.fsdecode(line).strip())[1:]
            yield from (Path(name) for name in names if not name.isdecimal())


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a quote is left open
        return command.split()


def _expanded(word: str) -> str:
    return os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111 (it must not raise)
