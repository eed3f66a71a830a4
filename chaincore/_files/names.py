"""What a name of Kaldi's stands for: a file, `file:offset`, `-`, `command |` or `| command`."""

import os
import re
import shlex
from pathlib import Path

Name = str | os.PathLike[str]
FileId = tuple[int, int] | str


def is_command(rxfilename: Name) -> bool:
    """Only a string can be a command: a path object always names a file."""
    return isinstance(rxfilename, str) and rxfilename.rstrip().endswith("|")


def split_offset(rxfilename: Name) -> tuple[Name, int]:
    """What has an offset is a file, whatever its name looks like."""
    match = re.fullmatch(r"(.+):([0-9]{1,18})", rxfilename) if isinstance(rxfilename, str) else None
    return (Path(match[1]), int(match[2])) if match else (rxfilename, 0)


def anchor(rxfilename: Name, directory: Path) -> Name:
    """What `rxfilename` means in `directory`, for a process that works elsewhere."""
    if is_command(rxfilename):
        return f"cd {shlex.quote(str(directory))} && {rxfilename}"
    if isinstance(rxfilename, str):
        return os.path.join(directory, rxfilename)  # noqa: PTH118 (Path makes "x |/" a command)
    return directory / rxfilename


def is_output_command(wxfilename: Name) -> bool:
    return isinstance(wxfilename, str) and wxfilename.startswith("|")


def file_id(path: Name | int) -> FileId:
    """Equal for all the names, links and descriptors of a file, even one that is yet to be made."""
    try:
        status = os.stat(path)  # noqa: PTH116 (Path takes no descriptor)
    except (OSError, ValueError):
        return f"descriptor {path}" if isinstance(path, int) else os.path.realpath(path)
    return status.st_dev, status.st_ino
