"""Lets large results reuse the memory of results that have been freed.

A derivative takes tens of megabytes, and getting fresh pages for it costs at least a tenth of the
whole call.
"""

from collections import deque
from math import prod

import numpy as np
from numpy.typing import NDArray

_SMALLEST, _LARGEST = 2**18, 2**26  # floats: 1 MiB to 256 MiB
_spare: deque[NDArray[np.float32]] = deque(maxlen=2)  # a deriv and an xent_deriv


class _Loan:
    """Owns a result's memory, and makes it spare again when the result and its views are freed."""

    def __init__(self, memory: NDArray[np.float32], shape: tuple[int, ...]) -> None:
        self.__array_interface__ = memory[: prod(shape)].reshape(shape).__array_interface__
        self._memory, self._give_back = memory, _spare.append

    def __del__(self) -> None:
        self._give_back(self._memory)


def recycled_empty(shape: tuple[int, ...]) -> NDArray[np.float32]:
    size = prod(shape)
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(shape, np.float32)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = np.empty(0, np.float32)
    if not size <= len(memory) <= 2 * size:
        memory = np.empty(size, np.float32)
    return np.asarray(_Loan(memory, shape))
