"""A call in another process, with what the main process must learn of it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from chaincore._files import Name, listening_for_inputs, note_inputs

_Result = TypeVar("_Result")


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
    with warnings.catch_warnings(record=True) as caught, listening_for_inputs(inputs.update):
        result = function(*arguments)
    return Reply(result, [warning.message for warning in caught], inputs)
