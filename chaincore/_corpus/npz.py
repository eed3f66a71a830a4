"""NumPy's files, with their damage named."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._tables import has_table_prefix

FindArray = Callable[[str], NDArray[Any] | None]


def is_npz(argument: str) -> bool:
    return argument.endswith(".npz") and not has_table_prefix(argument)


def read_npy(path: Path) -> NDArray[Any]:
    with _blaming_damage(path), path.open("rb") as file:
        return np.lib.format.read_array(file)


@contextmanager
def open_npz(path: Path) -> Iterator[tuple[list[str], FindArray]]:
    """Gives the keys, and a function that reads one key's array, or gives None if it has none."""
    with _blaming_damage(path):
        arrays = np.lib.npyio.NpzFile(path)  # type: ignore[arg-type]

    def find(key: str) -> NDArray[Any] | None:
        with _blaming_damage(path, f"entry {key!r}: "):
            return np.asarray(arrays[key]) if key in counts else None

    with arrays:
        counts = Counter(arrays.files)
        if twice := [key for key, count in counts.items() if count > 1]:
            raise FormatError(f"{path} has the key {twice[0]!r} twice")
        yield arrays.files, find


@contextmanager
def _blaming_damage(path: Path, place: str = "") -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise FormatError(
            f"{path} is damaged, or not an {path.suffix} file: {place}{error}"
        ) from None
