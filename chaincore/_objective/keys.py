"""Lets an object be found again from a number, where only numbers and arrays can be passed."""

import weakref
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")


class _KeyTable:
    """Keys are never used twice, and do not keep their objects alive."""

    def __init__(self) -> None:
        self._keys = count(2)  # tracing compilers specialise on the values 0 and 1
        # Every eg that is read adds an entry, and a WeakValueDictionary would take twice as long.
        self._references: dict[int, weakref.ref[Any]] = {}

    def add(self, value: object) -> int:
        key = next(self._keys)
        self._references[key] = weakref.ref(value, partial(self._references.pop, key))
        return key

    def find(self, kind: type[Value], key: int) -> Value:
        reference = self._references.get(key)
        if reference is None or not isinstance(value := reference(), kind):
            raise RuntimeError(
                f"a compiled program needs a {kind.__name__} that no longer exists: "
                "keep a reference to it until the backward pass is done"
            )
        return value


KEYS = _KeyTable()


class Keyed:
    """Carries its own key in `KEYS`, as a number and as an array.

    A traced program can read the attributes of a new argument, but cannot look it up in a table.
    So an object that changes on every step must have its key before the step begins.
    """

    __slots__ = ("__weakref__", "_key", "_key_array")

    def __init__(self) -> None:
        self._key = KEYS.add(self)
        self._key_array = np.array(self._key)


def key_of(value: Keyed) -> int:
    return value._key


def key_array_of(value: Keyed) -> NDArray[np.int64]:
    return value._key_array
