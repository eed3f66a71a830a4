import math
import tracemalloc
from itertools import product

import numpy as np
import pytest

from chaincore.conv import (
    _convolve,
    conv2d,
    depthwise_conv2d,
    output_size,
    padding_sizes,
    separable_conv2d,
)

RNG = np.random.default_rng(0)
IMAGES = RNG.standard_normal((3, 7, 6, 2))
FILTER = RNG.standard_normal((3, 2, 2, 4))


def test_by_hand():
    images = np.arange(1.0, 10.0).reshape(1, 3, 3, 1)
    weights = np.array([[1.0, 10.0], [100.0, 1000.0]]).reshape(2, 2, 1, 1)
    assert conv2d(images, weights, 2, "SAME")[0, ..., 0].tolist() == [[5421, 603], [87, 9]]
    assert conv2d(images, weights, 2, "VALID").item() == 5421
    assert conv2d(images, weights, 1, "VALID", dilations=2).item() == 9731


def test_sizes_follow_tensorflows_formulas():
    for n, k, s in product(range(1, 14), range(1, 8), range(1, 6)):
        total = max(k - s, 0) if n % s == 0 else max(k - n % s, 0)
        assert output_size(n, k, s, "SAME") == math.ceil(n / s)
        assert padding_sizes(n, k, s, "SAME") == (total // 2, math.ceil(total / 2))
        assert output_size(n, k, s, "VALID") == max(0, math.ceil((n - k + 1) / s))
        assert padding_sizes(n, k, s, "VALID") == (0, 0)
        assert output_size(n, k, s, (2, 1), dilation=2) == output_size(n + 3, 2 * k - 1, s, "VALID")


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32])
def test_sizes_of_an_array_of_lengths(dtype):
    lengths = np.array([0, 1, 2, 3, 100], dtype)
    assert output_size(lengths, 3, 2, "VALID").tolist() == [0, 0, 0, 1, 49]
    assert output_size(lengths, 3, 2, "SAME").tolist() == [0, 1, 1, 2, 50]
    assert output_size(lengths, 1, 3, "SAME").tolist() == [0, 1, 1, 1, 34]


def test_sizes_of_a_tensor_of_lengths():
    torch = pytest.importorskip("torch")
    assert torch.equal(output_size(torch.tensor([1, 100]), 3, 2, "VALID"), torch.tensor([0, 49]))


@pytest.mark.parametrize("function", [conv2d, depthwise_conv2d])
@pytest.mark.parametrize("block_values", [1, 50, 200, 1100])
def test_blocks_do_not_change_the_result(monkeypatch, function, block_values):
    whole = function(IMAGES, FILTER, 1, "SAME")
    monkeypatch.setattr(_convolve, "_BLOCK_VALUES", block_values)
    np.testing.assert_allclose(function(IMAGES, FILTER, 1, "SAME"), whole, atol=1e-13)


@pytest.mark.parametrize("shape", [(1, 15, 50_000, 1), (1, 50_000, 15, 1), (50_000, 15, 15, 1)])
def test_the_patches_never_exist_whole(shape):
    images, weights = np.ones(shape, np.float32), np.ones((15, 15, 1, 1), np.float32)
    tracemalloc.start()
    output = conv2d(images, weights, 1, "VALID")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (output == 225).all()
    assert peak < output.size * weights.nbytes / 4


def test_every_spelling_of_the_strides():
    both = conv2d(IMAGES, FILTER, [1, 2, 2, 1], "SAME")
    for strides in (2, [2], (2, 2), np.array([2, 2]), np.int64(2)):
        np.testing.assert_array_equal(conv2d(IMAGES, FILTER, strides, "SAME"), both)
    assert conv2d(IMAGES, FILTER, (2, 3), "SAME").shape == (3, 4, 2, 4)


def test_views_and_empty_batches():
    view = IMAGES[::-1, ::2, ::-1]
    expected = conv2d(view.copy(), FILTER, 1, "VALID")
    np.testing.assert_array_equal(conv2d(view, np.asfortranarray(FILTER), 1, "VALID"), expected)
    assert conv2d(IMAGES[:0], FILTER, 1, "SAME").shape == (0, 7, 6, 4)
    assert conv2d(IMAGES[:, :0], FILTER, 1, "SAME").shape == (3, 0, 6, 4)


def test_float16_is_summed_in_float32():
    ones = np.ones((1, 64, 64, 1), np.float16)  # a float16 sum of ones stops at 2048
    for function in (conv2d, depthwise_conv2d):
        assert function(ones, ones.reshape(64, 64, 1, 1), 1, "VALID").item() == 4096


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": IMAGES[0]}, r"4 axes NHWC, but has shape \(7, 6, 2\)"),
        ({"filter": FILTER[:0]}, "none of them 0"),
        ({"filter": FILTER[:, :, :1]}, "takes 1 channels, but input has 2"),
        ({"data_format": "NWHC"}, "data_format"),
        ({"strides": [1, 1, 1]}, "1, 2 or 4 values"),
        ({"strides": [2, 1, 1, 1]}, "1 for the batch and the channels"),
        ({"strides": 0}, "strides must be an integer of at least 1"),
        ({"dilations": 1.5}, "dilations must be an integer"),
        ({"padding": "same"}, "but is 'same'"),
        ({"padding": 1}, "four pairs"),
        ({"padding": [[0, 0], [-1, 0], [0, 0], [0, 0]]}, "at least 0, not -1"),
        ({"padding": [[0, 0], [0, 0], [1, 1], [1, 1]]}, "for the batch and the channels"),
        ({"padding": "VALID", "dilations": 4}, "spans a height of 9, but input has 7"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        conv2d(**{"input": IMAGES, "filter": FILTER, "strides": 1, "padding": "SAME"} | change)


def test_other_bad_arguments():
    with pytest.raises(TypeError, match="are int64 and int64"):
        conv2d(IMAGES.astype(np.int64), FILTER.astype(np.int64), 1, "SAME")
    with pytest.raises(ValueError, match=r"pointwise_filter must be \(1, 1, 8, out\)"):
        separable_conv2d(IMAGES, FILTER, np.ones((2, 1, 8, 3)), 1, "SAME")
    with pytest.raises(ValueError, match="input_size"):
        output_size(-1, 3, 1, "SAME")
    with pytest.raises(ValueError, match="but is 'FULL'"):
        output_size(5, 3, 1, "FULL")


def test_tensorflows_names_and_nones():
    found = conv2d(input=IMAGES, filters=FILTER, strides=2, padding="SAME", dilations=None)
    np.testing.assert_array_equal(found, conv2d(IMAGES, FILTER, 2, "SAME"))
    found = depthwise_conv2d(IMAGES, FILTER, 1, "SAME", data_format=None, dilations=None)
    np.testing.assert_array_equal(found, depthwise_conv2d(IMAGES, FILTER, 1, "SAME"))
    mix = np.ones((1, 1, 8, 1))
    summed = separable_conv2d(IMAGES, FILTER, mix, 1, "SAME", data_format=None, dilations=None)
    np.testing.assert_allclose(summed[..., 0], found.sum(-1), atol=1e-13)
    with pytest.raises(TypeError, match="not both"):
        conv2d(IMAGES, FILTER, 1, "SAME", filters=FILTER)
    with pytest.raises(TypeError, match="strides and padding"):
        conv2d(IMAGES, FILTER, 1)


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_several_batch_axes(data_format):
    images = IMAGES if data_format == "NHWC" else IMAGES.transpose(0, 3, 1, 2)
    one = conv2d(images, FILTER, 2, "SAME", data_format=data_format)
    both = conv2d([images, -images], FILTER, 2, "SAME", data_format=data_format)
    np.testing.assert_allclose(both, [one, -one], atol=1e-13)
