"""The way to OpenFst's algorithms, which come with kaldifst."""

import tempfile
from collections.abc import Iterable
from typing import Any, TypeAlias

from chaincore._extras import import_extra
from chaincore._fst.fst import Fst


class _LoadedOnUse:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_extra("kaldifst", extra="prepare"), name)


kaldifst: Any = _LoadedOnUse()

OpenFst: TypeAlias = Any  # kaldifst.StdVectorFst; kaldifst has no type information


def compile_fst(lines: Iterable[str], *, acceptor: bool = False) -> OpenFst:
    """Compile lines of OpenFst's text form. The first line's state is the start."""
    return kaldifst.compile("\n".join(lines), acceptor=acceptor, keep_state_numbering=True)


def to_openfst(fst: Fst) -> OpenFst:
    """Copy a graph exactly. It goes through a file, as kaldifst reads no binary strings."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(fst.to_bytes())
        file.flush()
        return kaldifst.StdVectorFst.read(file.name)
