"""Pickles that later releases can open: public names, a version, and no compiled layout."""

from typing import Any, TypeVar

from chaincore._errors import FormatError

_VERSION = 1

State = tuple[int, dict[str, Any]]
_Tuple = TypeVar("_Tuple", bound=type[tuple[Any, ...]])


def publish(package: dict[str, Any]) -> None:
    """Makes pickles name the package, given as its `globals()`, and not a private module."""
    for value in filter(callable, map(package.get, package["__all__"])):
        value.__module__ = package["__name__"]


def with_version(contents: dict[str, Any]) -> State:
    return _VERSION, contents


def contents_of(state: State, owner: object) -> dict[str, Any]:
    version, contents = state
    if version != _VERSION:
        raise FormatError(
            f"this {type(owner).__name__} was pickled in format {version}, "
            f"but this release reads format {_VERSION}; upgrade chaincore"
        )
    return dict(contents)


class PicklesAsArguments:
    """Pickles as a version and the constructor's arguments: by default, a dataclass's fields."""

    __slots__ = ()

    def _arguments(self) -> dict[str, Any]:
        return vars(self)

    def __getstate__(self) -> State:
        return with_version(self._arguments())

    def __setstate__(self, state: State) -> None:
        type(self).__init__(self, **contents_of(state, self))


def pickles_with_version(named_tuple: _Tuple) -> _Tuple:
    """Adds a version to the pickles of a NamedTuple, which cannot inherit `PicklesAsArguments`."""
    cls: Any = named_tuple
    cls.__getstate__ = lambda self: with_version({})
    cls.__setstate__ = lambda self, state: contents_of(state, self)
    return named_tuple
