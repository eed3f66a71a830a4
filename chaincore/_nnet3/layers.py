"""The layers that work on each frame alone and have no matrix, as Kaldi runs them in test mode.

A layer holds only sizes and options. Its parameters, and the array library, come with each call.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._nnet3.frames import Frames, Mask, Times
from chaincore._nnet3.ops import Array, ArrayOps

Parameters = Mapping[str, Array]


class Call(NamedTuple):
    ops: ArrayOps
    parameters: Parameters  # of this layer's component
    times: Times  # of the outputs
    used: Mask  # false at the outputs that only pad a ragged batch


@dataclass
class Layer:
    """The identity, and the base of the other layers."""

    input_dim: int  # 0 for a layer that reads nothing
    output_dim: int

    @property
    def offsets(self) -> Sequence[int]:
        """An output at time t reads the input at t plus each of these."""
        return (0,)

    @property
    def required_offsets(self) -> Sequence[int]:
        """At the other offsets, an input that cannot be computed is padded."""
        return self.offsets

    def propagate(self, source: Frames, call: Call) -> Array:
        """(source times, batch, input_dim) -> (times, batch, output_dim)."""
        return self.map_frames(source.values, call)

    def map_frames(self, values: Array, call: Call) -> Array:
        return values


def in_blocks(values: Array, block_dim: int) -> Array:
    """(times, batch, dim) -> (times, batch, blocks, block_dim)."""
    return values.reshape(*values.shape[:2], values.shape[2] // block_dim, block_dim)


@dataclass
class Nonlinearity(Layer):
    function: Literal["relu", "sigmoid", "tanh", "softmax", "log_softmax"]

    def map_frames(self, values: Array, call: Call) -> Array:
        return getattr(call.ops, self.function)(values)


@dataclass
class Scale(Layer):
    factor: float

    def map_frames(self, values: Array, call: Call) -> Array:
        return values * self.factor


@dataclass
class Constant(Layer):
    """Gives `value`, plus the parameter `bias` (output_dim,) if there is one."""

    value: float = 0.0

    def map_frames(self, values: Array, call: Call) -> Array:
        output = call.ops.full((*values.shape[:2], self.output_dim), self.value)
        return output + call.parameters["bias"] if call.parameters else output


@dataclass
class ScaleAndShift(Layer):
    """Parameters: `weight`, `bias` or both, each (block_dim,) and repeated along a frame."""

    block_dim: int

    def coefficients(self, parameters: Parameters, ops: ArrayOps) -> tuple[Array, Array]:
        scale, shift = parameters.get("weight"), parameters.get("bias")
        return (
            ops.full((self.block_dim,), 1) if scale is None else scale,
            ops.full((self.block_dim,), 0) if shift is None else shift,
        )

    def map_frames(self, values: Array, call: Call) -> Array:
        scale, shift = self.coefficients(call.parameters, call.ops)
        blocks = in_blocks(values, self.block_dim)
        return call.ops.scale_and_shift(blocks, scale, shift).reshape(values.shape)


class InvertibleScaleAndShift(ScaleAndShift):
    """Kaldi keeps each scale of a ScaleAndOffsetComponent 1e-4 away from zero."""

    def coefficients(self, parameters: Parameters, ops: ArrayOps) -> tuple[Array, Array]:
        scale = parameters["weight"]
        kept_away = (scale >= 0) * scale.clip(min=1e-4) + (scale < 0) * scale.clip(max=-1e-4)
        return kept_away, parameters["bias"]


@dataclass
class BatchNorm(ScaleAndShift):
    """Parameters: `running_mean` and `running_var`, each (block_dim,)."""

    epsilon: float
    target_rms: float

    def coefficients(self, parameters: Parameters, ops: ArrayOps) -> tuple[Array, Array]:
        scale = self.target_rms / (parameters["running_var"].clip(min=0) + self.epsilon) ** 0.5
        return scale, -parameters["running_mean"] * scale


@dataclass
class Normalize(Layer):
    """Gives each block one root mean square; an output block one longer ends in the log of it."""

    block_dim: int
    target_rms: float

    def map_frames(self, values: Array, call: Call) -> Array:
        blocks = in_blocks(values, self.block_dim)
        power = (blocks * blocks).sum(-1)[..., None] / self.block_dim
        floor = 2.0**-66  # Kaldi's, under the power relative to the target's and under its log
        output = blocks / (power / self.target_rms**2).clip(min=floor) ** 0.5
        if self.output_dim > self.input_dim:
            log_rms = 0.5 * call.ops.log(power.clip(min=floor * self.target_rms**2))
            output = call.ops.concat([output, log_rms], -1)
        return output.reshape(*values.shape[:2], self.output_dim)


@dataclass
class ColumnRange(Layer):
    start: int

    def map_frames(self, values: Array, call: Call) -> Array:
        return values[..., self.start : self.start + self.output_dim]


@dataclass
class Permute(Layer):
    columns: NDArray[np.int32]

    def map_frames(self, values: Array, call: Call) -> Array:
        return call.ops.take(values, self.columns, -1)


class ProductOfBlocks(Layer):
    def map_frames(self, values: Array, call: Call) -> Array:
        return reduce(operator.mul, call.ops.split(values, self.input_dim // self.output_dim, -1))


@dataclass
class SumOfBlocks(Layer):
    factor: float

    def map_frames(self, values: Array, call: Call) -> Array:
        return in_blocks(values, self.output_dim).sum(-2) * self.factor


class NormOfGroups(Layer):
    """The Euclidean norm of each run of neighbouring columns."""

    def map_frames(self, values: Array, call: Call) -> Array:
        squares = in_blocks(values * values, self.input_dim // self.output_dim).sum(-1)
        return squares.clip(min=2.0**-126) ** 0.5  # the root of 0 has no gradient
