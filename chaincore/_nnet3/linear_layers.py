"""The layers that multiply by a matrix: `weight`, in Kaldi's layout, and perhaps `bias`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from chaincore._nnet3.frames import Frames, joined
from chaincore._nnet3.layers import Call, Layer, in_blocks
from chaincore._nnet3.ops import Array, ArrayOps, Indexes


@dataclass
class Weighted(Layer):
    """A row of `weight` makes a channel. In a fused graph, `floor` bounds each from below."""

    time_offsets: Sequence[int]

    @property
    def offsets(self) -> Sequence[int]:
        return self.time_offsets

    def propagate(self, source: Frames, call: Call) -> Array:
        channels = self.channels(source, call)
        if "floor" in call.parameters:
            channels = call.ops.maximum(channels, call.parameters["floor"])
        return channels.reshape(len(call.times), source.values.shape[1], self.output_dim)

    def channels(self, source: Frames, call: Call) -> Array:
        """The outputs, in a shape whose last axis is the channels."""
        raise NotImplementedError

    def _shifted(self, source: Frames, call: Call) -> list[Array]:
        return [source.at(call.times + offset, call.ops) for offset in self.offsets]


class Affine(Weighted):
    """weight: (output_dim, time offsets * input_dim); in a fused graph, the bias may follow."""

    @property
    def shifts_products(self) -> bool:
        """Whether to move the products in time, rather than the inputs, which are wider."""
        return len(self.offsets) > 1 and self.output_dim < self.input_dim

    def channels(self, source: Frames, call: Call) -> Array:
        # With outputs at only some of the frames, many products would go unused.
        if self.shifts_products and len(source.times) < 1.2 * len(call.times):
            return self._multiply_then_shift(source, call)
        parts, weight = self._shifted(source, call), call.parameters["weight"]
        if weight.shape[1] > len(parts) * self.input_dim:
            parts.append(call.ops.full((*parts[0].shape[:2], 1), 1))
        return call.ops.linear(joined(parts, -1, call.ops), weight, call.parameters.get("bias"))

    def _multiply_then_shift(self, source: Frames, call: Call) -> Array:
        ops, count = call.ops, len(self.offsets)
        stacked = call.parameters["weight"].reshape(-1, self.input_dim)
        products = ops.split(in_blocks(ops.linear(source.values, stacked, None), count), count, -1)
        first, second, *others = (
            Frames(source.times, product).at(call.times + offset, ops)
            for offset, product in zip(self.offsets, products, strict=True)
        )
        output = reduce(ops.add, others, first + second).reshape(*first.shape[:-1])
        return ops.add(output, call.parameters["bias"]) if "bias" in call.parameters else output


@dataclass
class Convolution(Weighted):
    """weight: (filters out, taps * filters in). A frame is (height, filters)."""

    required_time_offsets: Sequence[int]
    filters_in: int
    taps: Indexes  # (time offsets, height offsets): which tap lies there, or one past the last
    heights: range  # of the input, as far as it is read; those outside it are zeros
    height_stride: int

    @property
    def required_offsets(self) -> Sequence[int]:
        return self.required_time_offsets

    def channels(self, source: Frames, call: Call) -> Array:
        ops, height = call.ops, self.input_dim // self.filters_in
        start, stop = self.heights.start, self.heights.stop
        # One image for each output frame, with a row for each offset: times may be any set.
        rows = ops.concat(self._shifted(source, call), -1)
        images = rows.reshape(-1, len(self.offsets), height, self.filters_in)
        output = ops.conv2d(
            images[:, :, max(0, start) : stop],
            self._filters(call.parameters["weight"], ops),
            self.height_stride,
            (max(0, -start), max(0, stop - height)),
        )
        return ops.add(output, call.parameters["bias"]) if "bias" in call.parameters else output

    def _filters(self, weight: Array, ops: ArrayOps) -> Array:
        """(time offsets, height offsets, filters in, filters out)."""
        shape = self.filters_in, len(weight)
        by_tap = ops.concat(
            [weight.swapaxes(0, 1).reshape(-1, *shape), ops.full((1, *shape), 0)], 0
        )
        return ops.take(by_tap, self.taps.ravel(), 0).reshape(*self.taps.shape, *shape)


@dataclass
class BlockAffine(Layer):
    """weight: (output_dim, input_dim / num_blocks). Each block of rows reads a block of inputs."""

    num_blocks: int

    def map_frames(self, values: Array, call: Call) -> Array:
        ops = call.ops
        inputs = ops.split(values, self.num_blocks, -1)
        weights = ops.split(call.parameters["weight"], self.num_blocks, 0)
        blocks = [ops.linear(x, weight, None) for x, weight in zip(inputs, weights, strict=True)]
        return ops.add(ops.concat(blocks, -1), call.parameters["bias"])
