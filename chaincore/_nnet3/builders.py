"""From a component's fields to its layer, with the checks that they agree with each other."""

from collections.abc import Sequence

import numpy as np

from chaincore._errors import FormatError
from chaincore._nnet3.fields import Fields
from chaincore._nnet3.layers import (
    BatchNorm,
    Constant,
    Layer,
    Normalize,
    Permute,
    Scale,
    ScaleAndShift,
)
from chaincore._nnet3.linear_layers import Affine, BlockAffine, Convolution
from chaincore._nnet3.sequence_layers import Attention, GruCell, LstmCell, OutputGruCell

_MOST_TAPS = 1024  # of a convolution's filter, of a TDNN layer, or of attention


def _check_shape(fields: Fields, tag: str, *shape: int) -> None:
    if fields[tag].shape != shape:
        raise FormatError(f"expected <{tag}> of shape {shape}, found {fields[tag].shape}")


def _check_bias(fields: Fields, channels: int) -> None:
    if (count := len(fields["BiasParams"])) not in (0, channels):
        raise FormatError(f"there are {count} biases for {channels} outputs")


def _check_blocks(dim: int, block_dim: int) -> None:
    if dim % block_dim != 0:
        raise FormatError(f"dimension {dim} does not divide into blocks of {block_dim}")


def _check_taps(count: int) -> None:
    if count > _MOST_TAPS:
        raise FormatError(f"a window of {count} is past the limit of {_MOST_TAPS} taps")


def length(fields: Fields, *tags: str) -> int:
    """Of vectors that must have one length, and not 0."""
    lengths = tuple(len(fields[tag]) for tag in tags)
    if len(set(lengths)) > 1:
        raise FormatError(f"<{'> and <'.join(tags)}> have lengths {lengths}")
    if lengths[0] == 0:
        raise FormatError(f"<{tags[0]}> is empty")
    return lengths[0]


def block_dims(fields: Fields, *tags: str) -> tuple[int, int, int]:
    """The input, output and block dimensions, where these vectors repeat along a frame."""
    block_dim = length(fields, *tags)
    dim = fields.get("Dim", block_dim)
    _check_blocks(dim, block_dim)
    return dim, dim, block_dim


def reducing_dims(fields: Fields) -> tuple[int, int]:
    _check_blocks(fields["InputDim"], fields["OutputDim"])
    return fields["InputDim"], fields["OutputDim"]


def affine(fields: Fields, offsets: Sequence[int] = (0,)) -> Layer:
    output_dim, columns = fields["LinearParams"].shape
    if not offsets or columns % len(offsets) != 0:
        raise FormatError(f"{columns} columns do not divide among {len(offsets)} time offsets")
    _check_taps(len(offsets))
    _check_bias(fields, output_dim)
    return Affine(columns // len(offsets), output_dim, offsets)


def tdnn(fields: Fields) -> Layer:
    return affine(fields, fields["TimeOffsets"].tolist())


def linear(fields: Fields) -> Layer:
    output_dim, input_dim = fields["Params"].shape
    return Affine(input_dim, output_dim, (0,))


def block_affine(fields: Fields) -> Layer:
    (output_dim, columns), num_blocks = fields["LinearParams"].shape, fields["NumBlocks"]
    _check_blocks(output_dim, num_blocks)
    _check_shape(fields, "BiasParams", output_dim)
    return BlockAffine(columns * num_blocks, output_dim, num_blocks)


def convolution(fields: Fields) -> Layer:
    filters_in, filters_out = fields["NumFiltersIn"], fields["NumFiltersOut"]
    height_in, height_out = fields["HeightIn"], fields["HeightOut"]
    stride = fields["HeightSubsampleOut"]
    times, heights = fields["Offsets"].astype(np.int64).T
    _check_shape(fields, "LinearParams", filters_out, len(times) * filters_in)
    _check_bias(fields, filters_out)
    time_offsets, rows = np.unique(times, return_inverse=True)
    required = fields["RequiredTimeOffsets"].tolist()
    if not required or not set(required) <= set(time_offsets.tolist()):
        raise FormatError(f"the required time offsets {required} are not some of {time_offsets}")
    lowest, highest, last = int(heights.min()), int(heights.max()), (height_out - 1) * stride
    if highest < 0 or last + lowest >= height_in:
        raise FormatError("some output heights read no input")

    window = len(time_offsets), highest - lowest + 1
    _check_taps(window[0] * window[1])
    taps = np.full(window, len(times))
    taps[rows, heights - lowest] = np.arange(len(times))
    if np.count_nonzero(taps < len(times)) < len(times):
        raise FormatError("<Offsets> has a pair twice")
    return Convolution(
        input_dim=height_in * filters_in,
        output_dim=height_out * filters_out,
        time_offsets=time_offsets.tolist(),
        required_time_offsets=sorted(set(required)),
        filters_in=filters_in,
        taps=taps,
        heights=range(lowest, last + highest + 1),
        height_stride=stride,
    )


def lstm_cell(fields: Fields) -> Layer:
    dim = fields["Params"].shape[1]
    _check_shape(fields, "Params", 3, dim)
    return LstmCell(5 * dim + (3 if fields.get("UseDropout") else 0), 2 * dim)


def gru_cell(fields: Fields) -> Layer:
    dim, recurrent_dim = fields["CellDim"], fields["RecurrentDim"]
    _check_shape(fields, "w_h", dim, recurrent_dim)
    input_dim = 4 * dim if recurrent_dim == dim else 3 * dim + 2 * recurrent_dim
    return GruCell(input_dim, 2 * dim, recurrent_dim)


def output_gru_cell(fields: Fields) -> Layer:
    _check_shape(fields, "w_h", fields["CellDim"])
    return OutputGruCell(3 * fields["CellDim"], 2 * fields["CellDim"])


def attention(fields: Fields) -> Layer:
    heads, key_dim, value_dim = fields["NumHeads"], fields["KeyDim"], fields["ValueDim"]
    left, right, stride = fields["NumLeftInputs"], fields["NumRightInputs"], fields["TimeStride"]
    least_left, least_right = fields["NumLeftInputsRequired"], fields["NumRightInputsRequired"]
    if least_left > left or least_right > right:
        raise FormatError("it requires more inputs than it reads")
    _check_taps(window := left + 1 + right)
    return Attention(
        input_dim=heads * (2 * key_dim + value_dim + window),
        output_dim=heads * (value_dim + (window if fields["OutputContext"] else 0)),
        time_offsets=range(-left * stride, right * stride + 1, stride),
        required_time_offsets=range(-least_left * stride, least_right * stride + 1, stride),
        num_heads=heads,
        key_dim=key_dim,
        value_dim=value_dim,
        key_scale=float(fields["KeyScale"]),
    )


def batch_norm(fields: Fields) -> Layer:
    dims = block_dims(fields, "StatsMean", "StatsVar")
    _check_shape(fields, "StatsMean", fields["BlockDim"])
    return BatchNorm(*dims, float(fields["Epsilon"]), float(fields["TargetRms"]))


def normalize(fields: Fields) -> Layer:
    dim = fields["Dim" if "Dim" in fields else "InputDim"]
    block_dim = fields.get("BlockDim", dim)
    _check_blocks(dim, block_dim)
    num_logs = dim // block_dim if fields.get("AddLogStddev") else 0
    target_rms = float(np.float32(fields.get("TargetRms", 1.0)))  # so that it has a square
    return Normalize(dim, dim + num_logs, block_dim, target_rms)


def scale(fields: Fields, factor: float = 1) -> Layer:
    dim = fields["Dim"]
    return Layer(dim, dim) if factor == 1 else Scale(dim, dim, float(factor))


def scale_and_shift(fields: Fields, *tags: str) -> Layer:
    return ScaleAndShift(*block_dims(fields, *tags))


def dropout_mask(fields: Fields) -> Layer:
    """The mask's mean."""
    mean = 1 if "Continuous" in fields else 1 - fields["DropoutProportion"]
    return Constant(0, fields["OutputDim"], float(mean))


def permute(fields: Fields) -> Layer:
    columns, dim = fields["ColumnMap"], length(fields, "ColumnMap")
    if not np.array_equal(np.sort(columns), np.arange(dim)):
        raise FormatError("<ColumnMap> is not a permutation")
    return Permute(dim, dim, columns)
