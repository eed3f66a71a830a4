"""What the layers ask of an array library, and NumPy's answer.

Beyond these operations the layers use only what arrays and tensors have in common: arithmetic,
slices, `abs`, `reshape`, `swapaxes`, `sum` and `clip`. They never write into an array themselves.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from chaincore.conv import conv2d

Array = Any  # of floats, in the library that an ArrayOps stands for
Indexes = NDArray[np.integer[Any]]


class ArrayOps(Protocol):
    """Indexes and masks always come as NumPy arrays."""

    def full(self, shape: tuple[int, ...], value: float) -> Array: ...

    def concat(self, arrays: Sequence[Array], axis: int) -> Array: ...

    def split(self, values: Array, count: int, axis: int) -> Sequence[Array]:
        """Into `count` equal parts, which keep the axis."""

    def take(self, values: Array, indexes: Indexes, axis: int) -> Array: ...

    def where(self, mask: NDArray[np.bool_], values: Array, otherwise: float) -> Array: ...

    def share(self, values: Array) -> Array:
        """Marks values that several may read. `add` and `maximum` may overwrite any others."""

    def add(self, values: Array, other: Array) -> Array:
        """`other` broadcasts to the shape of `values`."""

    def scale_and_shift(self, values: Array, scale: Array, shift: Array) -> Array:
        """`scale` and `shift` are (dim,), for the last axis."""

    def maximum(self, values: Array, floor: Array) -> Array:
        """Only fused graphs use it."""

    def linear(self, values: Array, weight: Array, bias: Array | None) -> Array:
        """(..., inputs) -> (..., outputs), for a weight of (outputs, inputs)."""

    def conv2d(self, images: Array, filters: Array, stride: int, padding: tuple[int, int]) -> Array:
        """(images, rows, height, in), (rows, taps, in, out) -> (images, 1, output height, out).

        The stride, and the zeros before and after, are along the height.
        """

    def relu(self, values: Array) -> Array: ...

    def sigmoid(self, values: Array) -> Array: ...

    def tanh(self, values: Array) -> Array: ...

    def log(self, values: Array) -> Array: ...

    def softmax(self, values: Array) -> Array:
        """Along the last axis."""

    def log_softmax(self, values: Array) -> Array:
        """Along the last axis."""


class NumpyOps:
    """In float32. Shared values are read-only, and writeable ones are overwritten."""

    def full(self, shape: tuple[int, ...], value: float) -> Array:
        return np.full(shape, value, np.float32)

    def concat(self, arrays: Sequence[Array], axis: int) -> Array:
        return np.concatenate(arrays, axis)

    def split(self, values: Array, count: int, axis: int) -> Sequence[Array]:
        return np.split(values, count, axis)

    def take(self, values: Array, indexes: Indexes, axis: int) -> Array:
        return values.take(indexes, axis)

    def where(self, mask: NDArray[np.bool_], values: Array, otherwise: float) -> Array:
        return np.where(mask, values, np.float32(otherwise))

    def share(self, values: Array) -> Array:
        values.flags.writeable = False
        return values

    def add(self, values: Array, other: Array) -> Array:
        return np.add(values, other, out=_reusable(values))

    def scale_and_shift(self, values: Array, scale: Array, shift: Array) -> Array:
        return self.add(values * scale, shift)

    def maximum(self, values: Array, floor: Array) -> Array:
        return np.maximum(values, floor, out=_reusable(values))

    def linear(self, values: Array, weight: Array, bias: Array | None) -> Array:
        output = values.reshape(-1, weight.shape[1]) @ weight.T  # one product, not one a frame
        if bias is not None:
            output += bias
        return output.reshape(*values.shape[:-1], len(weight))

    def conv2d(self, images: Array, filters: Array, stride: int, padding: tuple[int, int]) -> Array:
        return conv2d(images, filters, (1, stride), [[0, 0], [0, 0], list(padding), [0, 0]])

    def relu(self, values: Array) -> Array:
        return self.maximum(values, np.float32(0))

    def sigmoid(self, values: Array) -> Array:
        return 1 / (1 + np.exp(-values))

    def tanh(self, values: Array) -> Array:
        return np.tanh(values)

    def log(self, values: Array) -> Array:
        return np.log(values)

    def softmax(self, values: Array) -> Array:
        return np.exp(self.log_softmax(values))

    def log_softmax(self, values: Array) -> Array:
        shifted = values - values.max(axis=-1, keepdims=True)
        shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
        return shifted


def _reusable(values: Array) -> Array | None:
    return values if values.flags.writeable else None


NUMPY: ArrayOps = NumpyOps()
