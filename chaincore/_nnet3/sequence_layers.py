"""The cells of recurrent layers, and attention.

A cell works on one frame. The recurrence lies in the descriptors that feed it its own past.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from chaincore._nnet3.frames import Frames
from chaincore._nnet3.layers import Call, Layer, in_blocks
from chaincore._nnet3.ops import Array


class LstmCell(Layer):
    """(input gate, forget gate, candidate, output gate, previous cell) -> (cell, output).

    Three more input columns, if there are any, are dropout's factors for the three gates.
    weight: (3, cell_dim), the gates' peepholes.
    """

    def map_frames(self, values: Array, call: Call) -> Array:
        ops, width = call.ops, 5 * self.output_dim // 2
        has_dropout = self.input_dim > width
        *inputs, previous = ops.split(values[..., :width] if has_dropout else values, 5, -1)
        peepholes = call.parameters["weight"]

        def gate(index: int, gate_input: Array, cell: Array) -> Array:
            opening = ops.sigmoid(gate_input + peepholes[index] * cell)
            return opening * values[..., width + index, None] if has_dropout else opening

        cell = gate(0, inputs[0], previous) * ops.tanh(inputs[2])
        cell = cell + gate(1, inputs[1], previous) * previous
        return ops.concat([cell, gate(2, inputs[3], cell) * ops.tanh(cell)], -1)


@dataclass
class GruCell(Layer):
    """(update gate, reset gate, candidate, previous cell, its projection) -> (candidate, cell).

    Without a projection, the previous cell stands for it. weight: (cell_dim, recurrent_dim).
    """

    recurrent_dim: int

    def map_frames(self, values: Array, call: Call) -> Array:
        dim, recurrent_dim = self.output_dim // 2, self.recurrent_dim
        update, rest = values[..., :dim], values[..., dim + recurrent_dim :]
        reset = values[..., dim : dim + recurrent_dim] * rest[..., -recurrent_dim:]
        candidate = rest[..., :dim] + call.ops.linear(reset, call.parameters["weight"], None)
        return _gru_outputs(update, candidate, rest[..., dim : 2 * dim], call)


class OutputGruCell(Layer):
    """(update gate, candidate, previous cell) -> (candidate, cell). weight: (cell_dim,)."""

    def map_frames(self, values: Array, call: Call) -> Array:
        update, candidate, previous = call.ops.split(values, 3, -1)
        candidate = candidate + call.parameters["weight"] * previous
        return _gru_outputs(update, candidate, previous, call)


def _gru_outputs(update: Array, candidate: Array, previous: Array, call: Call) -> Array:
    candidate = call.ops.tanh(candidate)
    return call.ops.concat([candidate, candidate + update * (previous - candidate)], -1)


@dataclass
class Attention(Layer):
    """Each head reads (key, value, query, a score for each offset) at the offsets around a frame.

    It gives the weighted sum of the values, and then the weights too if `output_dim` has room.
    """

    time_offsets: Sequence[int]
    required_time_offsets: Sequence[int]
    num_heads: int
    key_dim: int
    value_dim: int
    key_scale: float

    @property
    def offsets(self) -> Sequence[int]:
        return self.time_offsets

    @property
    def required_offsets(self) -> Sequence[int]:
        return self.required_time_offsets

    def propagate(self, source: Frames, call: Call) -> Array:
        ops = call.ops
        heads = in_blocks(source.values, self.input_dim // self.num_heads)

        def at_each_offset(columns: Array) -> list[Array]:
            return [Frames(source.times, columns).at(call.times + by, ops) for by in self.offsets]

        query_start = self.key_dim + self.value_dim
        keys = at_each_offset(heads[..., : self.key_dim])
        values = at_each_offset(heads[..., self.key_dim : query_start])
        own = Frames(source.times, heads[..., query_start:]).at(call.times, ops)
        query, scores = own[..., : self.key_dim], own[..., self.key_dim :]

        matches = ops.concat([(query * key).sum(-1)[..., None] for key in keys], -1)
        weights = ops.softmax(scores + self.key_scale * matches)
        pairs = zip(ops.split(weights, len(values), -1), values, strict=True)
        output: Array = sum(weight * value for weight, value in pairs)
        if self.output_dim > self.num_heads * self.value_dim:
            output = ops.concat([output, weights], -1)
        return output.reshape(*output.shape[:2], self.output_dim)
