"""What nnet3's layers ask of an array library, in torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from chaincore._nnet3 import Indexes


@dataclass(frozen=True)
class TorchOps:
    """An `ArrayOps` that overwrites nothing, since the backward pass may need any value."""

    device: torch.device
    dtype: torch.dtype

    def from_numpy(self, array: NDArray[Any]) -> Tensor:
        """Copies it, as a tensor cannot be read-only or run backwards."""
        return torch.as_tensor(array.copy(), device=self.device)

    def full(self, shape: tuple[int, ...], value: float) -> Tensor:
        return torch.full(shape, value, dtype=self.dtype, device=self.device)

    def concat(self, arrays: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(arrays), axis)

    def split(self, values: Tensor, count: int, axis: int) -> Sequence[Tensor]:
        return values.chunk(count, axis)

    def take(self, values: Tensor, indexes: Indexes, axis: int) -> Tensor:
        return values.index_select(axis, self.from_numpy(indexes))

    def where(self, mask: NDArray[np.bool_], values: Tensor, otherwise: float) -> Tensor:
        return torch.where(self.from_numpy(mask), values, otherwise)

    def share(self, values: Tensor) -> Tensor:
        return values

    def add(self, values: Tensor, other: Tensor) -> Tensor:
        return values + other

    def scale_and_shift(self, values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return torch.addcmul(shift, values, scale)

    def maximum(self, values: Tensor, floor: Tensor) -> Tensor:
        return torch.maximum(values, floor)

    def linear(self, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(values, weight, bias)

    def conv2d(
        self, images: Tensor, filters: Tensor, stride: int, padding: tuple[int, int]
    ) -> Tensor:
        padded = functional.pad(images, (0, 0, *padding)).permute(0, 3, 1, 2)
        output = functional.conv2d(padded, filters.permute(3, 2, 0, 1), stride=(1, stride))
        return output.permute(0, 2, 3, 1)

    def relu(self, values: Tensor) -> Tensor:
        return values.relu()

    def sigmoid(self, values: Tensor) -> Tensor:
        return values.sigmoid()

    def tanh(self, values: Tensor) -> Tensor:
        return values.tanh()

    def log(self, values: Tensor) -> Tensor:
        return values.log()

    def softmax(self, values: Tensor) -> Tensor:
        return values.softmax(-1)

    def log_softmax(self, values: Tensor) -> Tensor:
        return values.log_softmax(-1)


def widened(values: Tensor) -> Tensor:
    """In float32 at least, for sums of squares, which are beyond the range of float16."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
