"""The next content of a file, kept out of sight until it is complete."""

import io
import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chaincore._files.signals import signals_postponed, temporary

_DESCRIPTORS = Path("/proc/self/fd")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Makes an OSError name the file as the user did, and not a draft or nothing at all."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, name) from None


class Draft:
    """A file that is being written, and will replace `target`. `resources` closes and removes it.

    Where the file system allows it, a draft has no name, so not even SIGKILL leaves it behind.
    Elsewhere, as on NFS, it is a hidden file.
    """

    def __init__(self, name: str, target: Path, resources: ExitStack) -> None:
        self.name, self.target = name, target
        self._path = _hidden_beside(target)
        descriptor = _open_nameless(target.parent)
        self._is_nameless = descriptor is not None
        if descriptor is None:
            resources.enter_context(temporary(self._path))
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self.file = resources.enter_context(io.FileIO(descriptor, "wb"))
        _copy_permissions(target, descriptor)

    def close(self, leftovers: ExitStack) -> Path:
        """Closes the finished draft, and returns the hidden name that it now has."""
        if self._is_nameless:
            leftovers.callback(self._path.unlink, missing_ok=True)
            # Python follows the link in /proc only if it is also given a folder's descriptor.
            number = self.file.fileno()
            os.link(_DESCRIPTORS / str(number), self._path, src_dir_fd=number)
        self.file.close()
        return self._path


def replace_targets(drafts: Sequence[Draft]) -> None:
    """Puts every draft in its target's place, or none."""
    with signals_postponed(), ExitStack() as leftovers, ExitStack() as undo:
        finished = []
        for draft in drafts:
            with blaming(draft.name):
                finished.append(draft.close(leftovers))
        backups = []
        for draft, path in zip(drafts, finished, strict=True):
            with blaming(draft.name):
                existed = os.path.lexists(draft.target)
                if existed and draft is not drafts[-1]:  # nothing can fail after the last
                    backups.append(draft.target.replace(_hidden_beside(draft.target)))
                    undo.callback(backups[-1].replace, draft.target)
                path.replace(draft.target)
                if not existed:
                    undo.callback(draft.target.unlink)
        undo.pop_all()
        for backup in backups:
            backup.unlink()


def _hidden_beside(target: Path) -> Path:
    return target.with_name(f".chaincore-{secrets.token_hex(6)}.tmp")


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _copy_permissions(target: Path, descriptor: int) -> None:
    if target.is_symlink() or not target.exists():
        return
    old = target.stat()
    # Only root may give a file away, and some file systems have neither owners nor modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
