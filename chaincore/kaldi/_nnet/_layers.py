"""What the components compute in test mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from chaincore.conv import conv2d
from chaincore.kaldi._nnet._frames import Floats, Frames, Times, reusable


@dataclass
class Layer:
    """The identity, and the base of the other layers."""

    input_dim: int
    output_dim: int

    @property
    def offsets(self) -> Sequence[int]:
        """An output at time t reads the input at t plus each of these."""
        return (0,)

    @property
    def required_offsets(self) -> Sequence[int]:
        """At the other offsets, an input that cannot be computed is padded."""
        return self.offsets

    def propagate(self, source: Frames, times: Times) -> Floats:
        """(source times, batch, input_dim) -> (times, batch, output_dim)."""
        return self.map_frames(source.values)

    def map_frames(self, values: Floats) -> Floats:
        return values

    def fused_with(self, following: "Layer") -> "Layer | None":
        """One layer that does the work of this and the following, if there is one."""
        return self if type(following) is Layer else None


class Relu(Layer):
    def map_frames(self, values: Floats) -> Floats:
        return np.maximum(values, np.float32(0), out=reusable(values))


@dataclass
class ScaleAndShift(Layer):
    scale: Floats  # (block,), repeated along a frame
    shift: Floats  # the same

    def map_frames(self, values: Floats) -> Floats:
        blocks = values.reshape(-1, len(self.scale)) * self.scale
        blocks += self.shift
        return blocks.reshape(values.shape)


@dataclass
class SelectColumns(Layer):
    columns: NDArray[np.int32] | slice

    def map_frames(self, values: Floats) -> Floats:
        return values[..., self.columns]


@dataclass
class Normalize(Layer):
    """Gives each block one root mean square; an output block one longer ends in the log of it."""

    block_dim: int
    target_rms: float

    def map_frames(self, values: Floats) -> Floats:
        blocks = values.reshape(-1, self.block_dim)
        power = np.einsum("ij,ij->i", blocks, blocks)[:, None] / np.float32(self.block_dim)
        floor = 2.0**-66  # Kaldi's, under the power relative to the target's and under its log
        output = blocks / np.sqrt(np.maximum(power / self.target_rms**2, floor))
        if self.output_dim > self.input_dim:
            log_rms = 0.5 * np.log(np.maximum(power, floor * self.target_rms**2))
            output = np.hstack([output, log_rms])
        return np.reshape(output, (*values.shape[:2], self.output_dim))


class LogSoftmax(Layer):
    def map_frames(self, values: Floats) -> Floats:
        shifted: Floats = values - values.max(axis=-1, keepdims=True)
        shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
        return shifted


@dataclass
class Weighted(Layer):
    """max(weights . inputs + bias, floor), which takes in a following ReLU and batch norm.

    A pass over a wide layer's output costs a good part of its matrix product; this saves three.
    """

    time_offsets: Sequence[int]
    weights: Floats  # (time offsets, ..., channels)
    bias: Floats  # (channels,)
    floor: Floats | None  # the same

    @property
    def offsets(self) -> Sequence[int]:
        return self.time_offsets

    def fused_with(self, following: Layer) -> Layer | None:
        if isinstance(following, Relu):
            zeros = np.zeros_like(self.bias)
            return replace(self, floor=zeros if self.floor is None else self.floor.clip(min=0))
        if isinstance(following, ScaleAndShift) and len(self.bias) % len(following.scale) == 0:
            scale = np.resize(following.scale, len(self.bias))
            shift = np.resize(following.shift, len(self.bias))
            if self.floor is None or (scale > 0).all():
                floor = None if self.floor is None else self.floor * scale + shift
                bias = self.bias * scale + shift
                return replace(self, weights=self.weights * scale, bias=bias, floor=floor)
        return super().fused_with(following)

    def _floored(self, output: Floats) -> Floats:
        return output if self.floor is None else np.maximum(output, self.floor, out=output)


class Affine(Weighted):
    """weights: (time offsets, input_dim, output_dim)."""

    def propagate(self, source: Frames, times: Times) -> Floats:
        # Shift the narrower side in time, unless most products of a frame would go unused.
        if self.output_dim < self.input_dim and len(source.times) < 1.2 * len(times):
            return self._floored(self._multiply_then_shift(source, times))
        return self._floored(self._shift_then_multiply(source, times))

    def _multiply_then_shift(self, source: Frames, times: Times) -> Floats:
        products = _product(source.values, self._side_by_side)
        parts = np.split(products, len(self.offsets), axis=-1)
        output = Frames(source.times, parts[0]).at(times + self.offsets[0]) + self.bias
        for offset, part in zip(self.offsets[1:], parts[1:], strict=True):
            output += Frames(source.times, part).at(times + offset)
        return output

    def _shift_then_multiply(self, source: Frames, times: Times) -> Floats:
        parts = [source.at(times + offset) for offset in self.offsets]
        ones = np.ones((*parts[0].shape[:2], 1), np.float32)
        return _product(np.concatenate([*parts, ones], axis=-1), self._stacked_on_bias)

    @cached_property
    def _side_by_side(self) -> Floats:
        return np.hstack(list(self.weights))

    @cached_property
    def _stacked_on_bias(self) -> Floats:
        return np.vstack([*self.weights, self.bias])


@dataclass
class Convolution(Weighted):
    """weights: (time offsets, heights, filters in, filters out). A frame is (height, filters)."""

    required_time_offsets: Sequence[int]
    heights: range  # of the input, as far as it is read; those outside it are zeros
    height_stride: int

    @property
    def required_offsets(self) -> Sequence[int]:
        return self.required_time_offsets

    def propagate(self, source: Frames, times: Times) -> Floats:
        filters = self.weights.shape[2]
        height, start, stop = self.input_dim // filters, self.heights.start, self.heights.stop
        # One image for each output frame, with a row for each offset: times may be any set.
        rows = np.stack([source.at(times + offset) for offset in self.offsets], axis=2)
        images = rows.reshape(-1, len(self.offsets), height, filters)[:, :, max(0, start) : stop]
        padding = [[0, 0], [0, 0], [max(0, -start), max(0, stop - height)], [0, 0]]
        output = conv2d(images, self.weights, (1, self.height_stride), padding)
        output += self.bias
        return self._floored(output).reshape(*rows.shape[:2], self.output_dim)


def _product(values: Floats, matrix: Floats) -> Floats:
    """One matrix product for all times and sequences."""
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:2], -1)
