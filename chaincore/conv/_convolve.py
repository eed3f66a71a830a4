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
    """Convolves images with a filter, as `tf.nn.conv2d` does. The filter is not flipped.

    Args:
        input: (batch, height, width, in). `batch` may be several axes.
        filter: (filter height, filter width, in, out).
        strides: One value, (height, width), or four in the order of `data_format`, with 1 for the
            batch and the channels.
        padding: "SAME", "VALID", or four pairs [before, after] in the order of `data_format`, with
            [0, 0] for the batch and the channels.
        data_format: "NHWC" (or None), or "NCHW" for channels before height, in the result too.
        dilations: The spacing of the filter's taps, given as `strides` is. None means 1.
        filters: TensorFlow 2's name for `filter`. Give one or the other.

    Returns:
        (batch, out height, out width, out), in the type that NumPy promotes the two arrays to.
        float16 is summed in float32.

    Raises:
        ValueError: The shapes or options do not fit each other, or the filter exceeds the padded
            input by two strides or more.
        TypeError: The filter, strides or padding is missing, or the arrays do not promote to
            float16, float32 or float64.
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
    """Convolves each channel with filters of its own, as `tf.nn.depthwise_conv2d` does.

    Args:
        input: (batch, height, width, in).
        filter: (filter height, filter width, in, multiplier).
        strides: As in `conv2d`.
        padding: As in `conv2d`.
        data_format: As in `conv2d`.
        dilations: As in `conv2d`.

    Returns:
        (batch, out height, out width, in * multiplier). Channel `c * multiplier + m` is the input's
        channel `c` under `filter[:, :, c, m]`.

    Raises:
        ValueError: The shapes or options do not fit each other.
        TypeError: The arrays do not promote to float16, float32 or float64.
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
    """Applies `depthwise_conv2d`, then mixes the channels, as `tf.nn.separable_conv2d` does.

    Args:
        input: (batch, height, width, in).
        depthwise_filter: (filter height, filter width, in, multiplier).
        pointwise_filter: (1, 1, in * multiplier, out).
        strides: As in `conv2d`, for the depthwise step.
        padding: As in `conv2d`, for the depthwise step.
        data_format: As in `conv2d`.
        dilations: As in `conv2d`, for the depthwise step.

    Returns:
        (batch, out height, out width, out).

    Raises:
        ValueError: The shapes or options do not fit each other.
        TypeError: The arrays do not promote to float16, float32 or float64.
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
    """Gives an NHWC output the batch axes and the data format of the input."""
    output = output.reshape(*np.shape(input)[:-3], *output.shape[1:])
    return np.moveaxis(output, -1, -3) if data_format == "NCHW" else output
