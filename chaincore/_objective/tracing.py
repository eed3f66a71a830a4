"""Marks NumPy code that a tracing compiler must run as it is, and not translate."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _run(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


_runners = [_run]


def register_shield(shield: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """`shield` is a framework's decorator that hides a function from its compiler."""
    _runners.append(shield(_runners[-1]))


def untraced(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def shielded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        result: _Result = _runners[-1](function, *arguments, **keywords)
        return result

    return shielded
