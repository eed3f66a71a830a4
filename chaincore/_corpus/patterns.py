"""Patterns that name many tables, such as ark:'cegs.*.ark'."""

import glob
import os
from dataclasses import replace
from pathlib import Path

from chaincore._files import is_command
from chaincore._tables import Source


def expand_pattern(rspecifier: str, allow_commands: bool) -> list[Source]:
    """The shell does not expand a pattern behind `ark:`, so it is done here."""
    source = Source.parse(rspecifier, allow_commands=allow_commands)
    pattern = os.fspath(source.rxfilename)
    if is_command(pattern) or os.path.lexists(pattern):
        return [source]
    paths = sorted(glob.glob(pattern))  # noqa: PTH207 (Path.glob refuses absolute patterns)
    return [replace(source, rxfilename=Path(path)) for path in paths] or [source]
