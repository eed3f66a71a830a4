"""The three convolutions."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore.conv._patches import Padding, Patches, Steps

# The patches and outputs of a block: enough values for BLAS, few enough for the cache.
_BLOCK_VALUES = 1 << 19


def conv2d(
    input: ArrayLike,
    filter: ArrayLike | None = None,
    strides: Steps | None = None,
    padding: Padding | None = None,
    *,
    data_format: str | None = "NHWC",
    dilations: Steps | None = 1,
    filters: ArrayLike | None = None,
) -> NDArray[Any]:
    """(batch, height, width, in) -> (batch, out height, out width, out), as `tf.nn.conv2d`.

    filter: (filter height, filter width, in, out). It is not flipped. It may be given as
    `filters`, which is its name in TensorFlow 2.
    strides, dilations: one value, (height, width), or four in the order of data_format.
    padding: "SAME", "VALID", or four pairs [before, after] in the order of data_format.
    data_format: "NHWC", or "NCHW" for channels before height, in the result too.

    `batch` may be several axes, and None stands for an option's default. The result is float16,
    float32 or float64, as the arguments; float16 is summed in float32.
    """
    if filter is not None and filters is not None:
        raise TypeError("conv2d takes filter or filters, not both")
    filter = filters if filter is None else filter
    if filter is None or strides is None or padding is None:
        raise TypeError("conv2d needs a filter, strides and padding")
    patches, weights, dtype = _operands(input, filter, strides, padding, data_format, dilations)
    matrix = weights.reshape(-1, weights.shape[3])  # (filter height * filter width * in, out)
    patch_size, out_channels = matrix.shape
    output = np.empty((*patches.grid, out_channels), dtype)
    # BLAS repacks the matrix for every block, so a large one needs larger blocks to pay.
    block_values = max(_BLOCK_VALUES, 8 * matrix.size)
    for block in patches.blocks(block_values // (patch_size + out_channels)):
        rows = np.ascontiguousarray(patches.view(block, matrix.dtype)).reshape(-1, patch_size)
        np.matmul(rows, matrix, out=output[block].reshape(-1, out_channels))
    return _arranged_as(input, output, data_format)


def depthwise_conv2d(
    input: ArrayLike,
    filter: ArrayLike,
    strides: Steps,
    padding: Padding,
    *,
    data_format: str | None = "NHWC",
    dilations: Steps | None = 1,
) -> NDArray[Any]:
    """(batch, height, width, in) -> (batch, out height, out width, in * multiplier).

    filter: (filter height, filter width, in, multiplier). Each input channel is filtered alone:
    output channel `c * multiplier + m` is channel `c` under `filter[:, :, c, m]`.
    The other arguments are those of `conv2d`.
    """
    patches, weights, dtype = _operands(input, filter, strides, padding, data_format, dilations)
    channels, multiplier = weights.shape[2:]
    filters = np.ascontiguousarray(np.moveaxis(weights, 3, 0))
    output = np.empty((*patches.grid, channels * multiplier), dtype)
    for block in patches.blocks(_BLOCK_VALUES // (channels * multiplier)):
        view = patches.view(block, filters.dtype)
        for m, taps in enumerate(filters):
            output[block][..., m::multiplier] = np.einsum("...ijc,ijc->...c", view, taps)
    return _arranged_as(input, output, data_format)


def separable_conv2d(
    input: ArrayLike,
    depthwise_filter: ArrayLike,
    pointwise_filter: ArrayLike,
    strides: Steps,
    padding: Padding,
    *,
    data_format: str | None = "NHWC",
    dilations: Steps | None = 1,
) -> NDArray[Any]:
    """(batch, height, width, in) -> (batch, out height, out width, out).

    `depthwise_conv2d` with depthwise_filter, (filter height, filter width, in, multiplier), then
    a mix of the channels by pointwise_filter, (1, 1, in * multiplier, out).
    """
    filtered = depthwise_conv2d(
        input, depthwise_filter, strides, padding, data_format=data_format, dilations=dilations
    )
    channels, shape = (
        filtered.shape[-3 if data_format == "NCHW" else -1],
        np.shape(pointwise_filter),
    )
    if shape[:-1] != (1, 1, channels):
        raise ValueError(f"pointwise_filter must be (1, 1, {channels}, out), but is {shape}")
    return conv2d(filtered, pointwise_filter, 1, "VALID", data_format=data_format)


def _operands(
    input: ArrayLike,
    filter: ArrayLike,
    strides: Steps,
    padding: Padding,
    data_format: str | None,
    dilations: Steps | None,
) -> tuple[Patches, NDArray[Any], np.dtype[Any]]:
    """The input's patches, the filter in the dtype of the sums, and the dtype of the result."""
    data_format = "NHWC" if data_format is None else data_format
    images, weights = np.asarray(input), np.asarray(filter)
    if data_format not in ("NHWC", "NCHW"):
        raise ValueError(f'data_format must be "NHWC" or "NCHW", but is {data_format!r}')
    if images.ndim < 4:
        raise ValueError(f"input must have the 4 axes {data_format}, but has shape {images.shape}")
    if weights.ndim != 4 or weights.size == 0:
        raise ValueError(
            f"filter must be (height, width, in, out), none of them 0, but is {weights.shape}"
        )
    dtype = np.result_type(images, weights)
    if dtype not in (np.float16, np.float32, np.float64):
        raise TypeError(
            "input and filter must be float16, float32 or float64,"
            f" but are {images.dtype} and {weights.dtype}"
        )
    images = images.reshape(math.prod(images.shape[:-3]), *images.shape[-3:])
    if data_format == "NCHW":
        images = np.ascontiguousarray(np.moveaxis(images, 1, 3))
    if images.shape[3] != weights.shape[2]:
        raise ValueError(
            f"filter takes {weights.shape[2]} channels, but input has {images.shape[3]}"
            f" as {data_format}"
        )
    dilations = 1 if dilations is None else dilations
    patches = Patches(images, weights.shape[:2], strides, padding, dilations, data_format)
    return patches, np.asarray(weights, np.promote_types(dtype, np.float32)), dtype


def _arranged_as(input: ArrayLike, output: NDArray[Any], data_format: str | None) -> NDArray[Any]:
    """An NHWC output with the input's batch axes, in its format."""
    output = output.reshape(*np.shape(input)[:-3], *output.shape[1:])
    return np.moveaxis(output, -1, -3) if data_format == "NCHW" else output
