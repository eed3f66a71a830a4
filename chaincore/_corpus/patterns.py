"""Tables as a command line names them: one, or many by a pattern such as ark:'cegs.*.ark'."""

import glob
import os
from dataclasses import replace
from pathlib import Path

from chaincore._files import is_command, note_inputs, split_offset
from chaincore._tables import Source, files_of_table


def expand_pattern(rspecifier: str, allow_commands: bool) -> list[Source]:
    """The shell does not expand a pattern behind `ark:`, so it is done here."""
    source = Source.parse(rspecifier, allow_commands=allow_commands)
    pattern = os.fspath(source.rxfilename)
    if is_command(pattern) or os.path.lexists(pattern):
        return [announced(source)]
    paths = sorted(glob.glob(pattern))  # noqa: PTH207 (Path.glob refuses absolute patterns)
    sources = [replace(source, rxfilename=Path(path)) for path in paths] or [source]
    return list(map(announced, sources))


def announced(source: Source) -> Source:
    """Checks a table that is read later, so that a mistake ends the run before the work."""
    if source.rxfilename != "-" and not is_command(source.rxfilename):
        Path(split_offset(source.rxfilename)[0]).stat()
    note_inputs(files_of_table(source))
    return source
