"""The folder of a saved object, which appears whole or not at all."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from chaincore._atomic import FileName, check_writable, open_outputs
from chaincore._signals import signals_postponed


def check_replaceable(folder: FileName, names: Collection[str], *, description: str) -> None:
    """The folder must hold nothing but an earlier save, which the file `description` marks."""
    path = Path(folder)
    try:
        found = {entry.name for entry in path.iterdir()}
    except FileNotFoundError:
        return
    if description in found:
        found -= set(names)
    if found:
        raise FileExistsError(
            f"{folder} holds {min(found)!r}, which saving there would delete; "
            "name a new or empty folder"
        )
    for name in names:
        check_writable(path / name)


def replace_folder(folder: FileName, files: Mapping[str, bytes | None], *, description: str) -> None:
    """The folder itself stays: it may be a working directory or a mount point, and has a mode.

    A file whose content is None is one that an earlier save may have had, and is removed.
    """
    check_replaceable(folder, files, description=description)
    target = Path(os.path.realpath(folder))
    with signals_postponed(), ExitStack() as undo:
        for missing in reversed([path for path in (target, *target.parents) if not path.exists()]):
            missing.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, missing)
        with open_outputs() as outputs:
            for name, content in files.items():
                if content is not None:
                    # A link may lead into another experiment's files.
                    outputs.open(Path(folder) / name, follow_link=False).write(content)
        undo.pop_all()
        for name, content in files.items():
            if content is None:
                (target / name).unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
