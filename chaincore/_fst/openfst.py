"""The way to OpenFst's algorithms, which come with kaldifst."""

from typing import Any, TypeAlias

from chaincore._extras import import_extra


class _LoadedOnUse:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_extra("kaldifst", extra="decode"), name)


kaldifst: Any = _LoadedOnUse()

OpenFst: TypeAlias = Any  # kaldifst.StdVectorFst; kaldifst has no type information
