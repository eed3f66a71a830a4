"""The folder of a saved object, which appears whole or not at all."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from chaincore._files.atomic import FileName, check_writable, open_outputs
from chaincore._files.signals import signals_postponed


def check_replaceable(folder: FileName, names: Collection[str], *, description: str) -> None:
    """Raises unless the folder is new, is empty, or holds only an earlier save.

    `names` are the files of a save, and `description` is the one that marks a folder as a save.
    """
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


def replace_folder(
    folder: FileName, files: Mapping[str, bytes | None], *, description: str
) -> None:
    """Writes all of `files`, {name: content}, into the folder, or none of them.

    A file whose content is None is one that an earlier save may have had, and is removed. An
    existing folder is kept and not renamed away, since it may be a working directory or a mount
    point, and has its own permissions.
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
                    # Following a link could overwrite another experiment's files.
                    outputs.open(Path(folder) / name, follow_link=False).write(content)
        undo.pop_all()
        for name, content in files.items():
            if content is None:
                (target / name).unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
