"""A network's output as the core takes it, and derivatives in the caller's shape."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chaincore._arrays import INT32_MAX, Floats, Ints, as_array, as_float32
from chaincore._objective.buffers import recycled_empty


class Batch:
    """A network's output, converted for the core.

    `values` is (batch, frames, pdfs) float32 with contiguous rows, and is a view where possible.
    """

    def __init__(self, nnet_output: ArrayLike, sequences: Sized | None) -> None:
        is_list = isinstance(nnet_output, list)
        array = np.asarray(nnet_output, np.float64) if is_list else as_array(nnet_output)
        if "float" not in array.dtype.name:
            raise TypeError(f"nnet_output must hold floats, not {array.dtype}")
        _batch_shape("nnet_output", array.shape, sequences)  # before anything is copied
        is_aligned = array.flags.aligned and not any(stride % 4 for stride in array.strides)
        if array.dtype != np.float32 or array.strides[-1:] != (4,) or not is_aligned:
            array = as_float32(array)
        self._shape, self._sequences = array.shape, sequences
        self.values: Floats = by_sequence("nnet_output", array, sequences)

    @property
    def full_lengths(self) -> Ints:
        return np.full(len(self.values), self.values.shape[1], np.int32)

    def new_deriv(self, wanted: bool) -> tuple[Floats, Floats] | tuple[None, None]:
        """Returns an uninitialised array in the caller's shape, and its view as `values` is."""
        if not wanted:
            return None, None
        deriv = recycled_empty(self._shape)
        return deriv, by_sequence("deriv", deriv, self._sequences)


def by_sequence(name: str, output: Any, sequences: Sized | None) -> Any:
    """Views any framework's array as (batch, frames, pdfs).

    A 2-D matrix is in Kaldi's row order, and `len(sequences)` is then the batch size.
    """
    batch, frames, pdfs = _batch_shape(name, output.shape, sequences)
    return output if output.ndim == 3 else output.reshape(frames, batch, pdfs).swapaxes(0, 1)


def _batch_shape(name: str, shape: tuple[int, ...], sequences: Sized | None) -> tuple[int, ...]:
    if len(shape) == 2:
        if sequences is None:
            raise ValueError(
                f"a 2-D {name} is in Kaldi's row order, which needs the batch size: "
                "pass lengths, or a (batch, frames, pdfs) array"
            )
        (rows, pdfs), batch = shape, len(sequences)
        if rows % batch if batch else rows:
            raise ValueError(f"{name} has {rows} rows, not a multiple of {batch} sequences")
        shape = batch, rows // (batch or 1), pdfs
    if len(shape) != 3:
        raise ValueError(f"{name} must be (batch, frames, pdfs), but its shape is {tuple(shape)}")
    if shape[1] > INT32_MAX:
        raise ValueError(f"{name} has {shape[1]} frames, but the limit is 2**31 - 1")
    return shape
