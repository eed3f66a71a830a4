"""Turns what callers pass into the arrays that the core takes, losing nothing on the way."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
INT32_MAX = 2**31 - 1
ARC_DTYPE = np.dtype([("src", "i4"), ("dst", "i4"), ("label", "i4"), ("cost", "f4")])

_Array = TypeVar("_Array", bound=NDArray[Any])


def read_only(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


def as_array(values: Any) -> NDArray[Any]:
    """Converts without a copy where possible. Tensors may have a gradient, or be bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    return np.asarray(values)


def as_int32(name: str, values: ArrayLike) -> Ints:
    """Copies to int32, and raises unless every value is a whole number that fits."""
    given = as_array(values)
    if given.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be whole numbers, not {given.dtype}")
    with np.errstate(invalid="ignore"):
        converted = given.astype(np.int32)
    if given.dtype != np.int32 and (changed := converted != given).any():
        raise ValueError(f"{name} must be whole numbers of 32 bits, not {given[changed][0]}")
    return converted


def as_float32(values: ArrayLike) -> Floats:
    """Copies to contiguous float32. Values that overflow become infinite, without a warning."""
    with np.errstate(over="ignore"):
        return as_array(values).astype(np.float32, order="C")


def as_lengths(lengths: ArrayLike) -> Ints:
    converted = as_int32("lengths", lengths)
    if converted.ndim != 1:
        raise ValueError(f"lengths must have one value a sequence, not the shape {converted.shape}")
    if converted.min(initial=0) < 0:
        raise ValueError(f"lengths[{converted.argmin()}] is {converted.min()}, which is negative")
    return read_only(converted)


def lengths_within(lengths: ArrayLike | None, name: str, batch: int, frames: int) -> Ints:
    """Lengths that fit the padded array called `name`. None means that nothing is padding."""
    if lengths is None:
        return np.full(batch, frames, np.int32)
    counts = as_lengths(lengths)
    if len(counts) != batch:
        raise ValueError(f"lengths has {len(counts)} values, but {name} has {batch} sequences")
    if counts.max(initial=0) > frames:
        raise ValueError(
            f"lengths[{counts.argmax()}] is {counts.max()}, but {name} has {frames} frames"
        )
    return counts
