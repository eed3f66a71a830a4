"""A padded batch of whole utterances, as the inputs of a plan."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._arrays import as_array, lengths_within
from chaincore._nnet3 import Frames, Times
from chaincore.torch._nnet3._ops import TorchOps


class Utterances:
    """The checked arguments of a call. `output_lengths` is (batch,), in output frames."""

    def __init__(
        self,
        features: Tensor | ArrayLike,
        ivectors: Tensor | ArrayLike | None,
        lengths: Tensor | ArrayLike | None,
        *,
        input_dims: dict[str, int],
        subsampling: int,
        ops: TorchOps,
    ) -> None:
        if "input" not in input_dims:
            raise ValueError(f"the model has no input named 'input', only {list(input_dims)}")
        self._ops, self._features = ops, _as_floats(features, ops)
        if self._features.ndim != 3 or self._features.shape[2] != input_dims["input"]:
            raise ValueError(
                f"features must have the shape (batch, frames, {input_dims['input']}),"
                f" not {tuple(self._features.shape)}"
            )
        batch, frames, _ = self._features.shape
        self._ivectors = _checked_ivectors(ivectors, batch, input_dims.get("ivector"), ops)
        self._lengths = lengths_within(lengths, "features", batch, frames)
        self.subsampling = subsampling
        self.output_lengths = -(-self._lengths // subsampling)
        self.output_frames = -(-frames // subsampling)

    def inputs(self, times: Times) -> dict[str, Frames]:
        """Each utterance's first and last frames stand for the times beyond them."""
        batch, frames, _ = self._features.shape
        rows = np.minimum(times[:, None], self._lengths - 1).clip(min=0) + frames * np.arange(batch)
        values = self._ops.take(self._features.flatten(0, 1), rows.ravel(), 0)
        values = torch.unflatten(values, 0, rows.shape)
        if not self._lengths.all():  # padding may hold anything, and NaN would spoil the gradients
            values = self._ops.where(self._lengths[:, None] > 0, values, 0)
        inputs = {"input": Frames(times, values)}
        if self._ivectors is not None:
            inputs["ivector"] = Frames(np.zeros(1, np.int64), self._ivectors[None])
        return inputs

    def padded(self, output: Tensor) -> Tensor:
        """(batch, output_frames, dim), with zeros past each length."""
        if spare := self.output_frames - output.shape[1]:
            output = torch.nn.functional.pad(output, (0, 0, 0, spare))
        is_real = np.arange(self.output_frames) < self.output_lengths[:, None]
        return output if is_real.all() else self._ops.where(is_real[..., None], output, 0)


def _as_floats(values: Tensor | ArrayLike, ops: TorchOps) -> Tensor:
    tensor = values if isinstance(values, Tensor) else ops.from_numpy(as_array(values))
    return tensor.to(ops.device, ops.dtype)


def _checked_ivectors(
    ivectors: Tensor | ArrayLike | None, batch: int, dim: int | None, ops: TorchOps
) -> Tensor | None:
    if ivectors is None:
        if dim is not None:
            raise ValueError(f"the model needs ivectors, of the shape ({batch}, {dim})")
        return None
    if dim is None:
        raise ValueError("the model takes no ivectors; to give lengths alone, write lengths=")
    tensor = _as_floats(ivectors, ops)
    if tensor.shape != (batch, dim):
        advice = "; take one row of each utterance's online i-vectors" if tensor.ndim == 3 else ""
        raise ValueError(
            f"ivectors must have the shape ({batch}, {dim}), not {tuple(tensor.shape)}{advice}"
        )
    return tensor
