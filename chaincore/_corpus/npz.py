"""Arrays stored by key in an .npz file."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._tables import has_table_prefix


def is_npz(argument: str) -> bool:
    return argument.endswith(".npz") and not has_table_prefix(argument)


class NpzArrays(Mapping[str, NDArray[Any]]):
    """Each array is read when it is asked for, and damage is blamed on this file."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive
        names = (name for name in archive.namelist() if name.endswith(".npy"))
        self._keys = Counter(name.removesuffix(".npy") for name in names)
        if twice := [key for key, count in self._keys.items() if count > 1]:
            raise FormatError(f"{path} has the key {twice[0]!r} twice")

    def __getitem__(self, key: str) -> NDArray[Any]:
        if key not in self._keys:
            raise KeyError(key)
        try:
            with _blaming_damage(self._path), self._archive.open(f"{key}.npy") as file:
                return np.lib.format.read_array(file)
        except FormatError:
            raise
        except ValueError as error:
            raise FormatError(f"{self._path}, entry {key!r}: {error}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


@contextmanager
def open_npz(path: Path) -> Iterator[NpzArrays]:
    with _blaming_damage(path):
        archive = zipfile.ZipFile(path)
    with archive:
        yield NpzArrays(path, archive)


@contextmanager
def _blaming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FormatError(f"{path} is damaged, or not an .npz file: {error}") from None
