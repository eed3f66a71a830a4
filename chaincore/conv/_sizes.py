"""The arithmetic of one axis of a convolution.

Only arithmetic operators are applied to sizes, so they may be arrays of any framework.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from chaincore._checks import as_integer

Size = TypeVar("Size")


def output_size(
    input_size: Size,
    filter_size: int,
    stride: int,
    padding: str | Sequence[int],
    *,
    dilation: int = 1,
) -> Size:
    """Computes how many outputs a convolution leaves along one axis.

    Args:
        input_size: An integer, or an integer array of NumPy, PyTorch or JAX.
        filter_size: The number of the filter's taps.
        stride: The distance between outputs, in inputs.
        padding: "SAME", "VALID", or the numbers of zeros (before, after).
        dilation: The distance between taps, in inputs.

    Returns:
        The number of outputs, shaped as `input_size`. It is 0 where the filter does not fit.

    Raises:
        ValueError: `padding` is none of the above, or an integer is out of range.
    """
    before, after = padding_sizes(input_size, filter_size, stride, padding, dilation=dilation)
    padded: Any = before + after + input_size  # type: ignore[operator]
    span = filter_span(filter_size, dilation)
    size: Size = (padded >= span) * ((padded - span) // stride + 1)
    return size


def padding_sizes(
    input_size: Size,
    filter_size: int,
    stride: int,
    padding: str | Sequence[int],
    *,
    dilation: int = 1,
) -> tuple[Size, Size]:
    """Computes how many zeros a convolution adds along one axis.

    Args:
        input_size: An integer, or an integer array of NumPy, PyTorch or JAX.
        filter_size: The number of the filter's taps.
        stride: The distance between outputs, in inputs.
        padding: "SAME", "VALID", or the numbers of zeros (before, after).
        dilation: The distance between taps, in inputs.

    Returns:
        The pair (before, after), each shaped as `input_size`. If "SAME" needs an odd number of
        zeros, the extra one goes after.

    Raises:
        ValueError: `padding` is none of the above, or an integer is out of range.
    """
    as_integer("filter_size", filter_size, least=1)
    as_integer("stride", stride, least=1)
    as_integer("dilation", dilation, least=1)
    if isinstance(input_size, int | float):
        as_integer("input_size", input_size, least=0)
    size: Any = input_size
    if isinstance(padding, str) and padding == "SAME":
        span = filter_span(filter_size, dilation)
        last_window = (size + stride - 1) % stride + 1  # the inputs from its start to the end
        total = (span > last_window) * (span - last_window)
        return total // 2, total - total // 2
    before, after = _fixed_padding(padding)
    return size * 0 + before, size * 0 + after


def filter_span(filter_size: int, dilation: int) -> int:
    """How many inputs lie under a dilated filter, gaps included."""
    return (filter_size - 1) * dilation + 1


def _fixed_padding(padding: str | Sequence[int]) -> tuple[int, int]:
    if isinstance(padding, str) and padding == "VALID":
        return 0, 0
    if isinstance(padding, str) or not hasattr(padding, "__len__") or len(padding) != 2:
        raise ValueError(f'padding must be "SAME", "VALID" or (before, after), but is {padding!r}')
    before, after = (as_integer("padding", zeros, least=0) for zeros in padding)
    return before, after
