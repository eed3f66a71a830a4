"""A call in another process, with what the main process must learn of it."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from chaincore._files import Name, listening_for_inputs, note_inputs

_Result = TypeVar("_Result")

_heard: dict[int, list[Warning | str]] = {}  # the warnings of each thread that is in a call


@dataclass(frozen=True)
class Reply(Generic[_Result]):
    result: _Result
    messages: list[Warning | str]
    inputs: set[Name]

    def unwrap(self, told: set[str]) -> _Result:
        """Gives the warnings that are not in `told`: all workers may come upon the same thing."""
        note_inputs(self.inputs)
        for message in self.messages:
            if str(message) not in told:
                told.add(str(message))
                warnings.warn(message, stacklevel=1)
        return self.result


def call_in_worker(function: Callable[..., _Result], *arguments: Any) -> Reply[_Result]:
    inputs: set[Name] = set()
    _hear_warnings()
    messages = _heard[threading.get_ident()] = []
    try:
        with listening_for_inputs(inputs.update):
            return Reply(function(*arguments), messages, inputs)
    finally:
        del _heard[threading.get_ident()]


@cache
def _hear_warnings() -> None:
    """Once for a process: the threads of a Dask worker would undo each other's `catch_warnings`."""
    show = warnings.showwarning

    def hear(message: Warning | str, *details: Any, **keywords: Any) -> None:
        if threading.get_ident() in _heard:
            _heard[threading.get_ident()].append(message)
        else:
            show(message, *details, **keywords)

    warnings.showwarning = hear
    warnings.filterwarnings("always", category=UserWarning, module="chaincore")
