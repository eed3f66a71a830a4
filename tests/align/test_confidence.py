"""The confidences are those that the manual defines."""

import numpy as np
import pytest

from chaincore.prepare import GraphCompiler
from tests.align.outputs import TOKENS, heard


def confidences(segments):
    return [segment.confidence for segment in segments]


def test_by_hand():
    graphs = GraphCompiler.for_tokens(list("_|abc"), word_boundary="|")
    probabilities = [
        [0.6, 0.1, 0.1, 0.1, 0.1],  # a pause, which does not count
        [0.1, 0.1, 0.6, 0.1, 0.1],  # a
        [0.1, 0.1, 0.5, 0.1, 0.2],  # a
        [0.1, 0.1, 0.1, 0.4, 0.3],  # b
        [0.2, 0.1, 0.05, 0.05, 0.6],  # a "c" in the pause counts against the first word
        [0.05, 0.8, 0.05, 0.05, 0.05],  # |
        [0.05, 0.05, 0.8, 0.05, 0.05],  # a
        [0.2, 0.65, 0.05, 0.05, 0.05],  # a boundary at the end is a pause too
    ]
    offsets = np.arange(8)[:, None] * 100  # logits do as well as log-probabilities
    (found,) = graphs.align(["ab a"], (np.log(probabilities) + offsets)[None])
    first = (0.6 * 0.5 * 0.4 * (0.2 + 0.1)) ** (1 / 4)
    assert confidences(found.words) == pytest.approx([first, 0.8], rel=1e-3)
    assert confidences(found.phones) == pytest.approx([0.3**0.5, 0.4, 0.85, 0.8, 0.85], rel=1e-3)


def test_a_phone_has_the_probability_of_all_its_pdfs():
    graphs = GraphCompiler.estimate(["ab", "ba", "aa"])
    outputs = np.random.default_rng(0).normal(size=(2, graphs.num_pdfs))
    softmax = np.exp(outputs) / np.exp(outputs).sum(axis=1, keepdims=True)
    expected = [
        sum(p for p, pdf in zip(row, graphs.pdfs, strict=True) if pdf.phone == phone)
        for row, phone in zip(softmax, "ba", strict=True)
    ]
    (found,) = graphs.align(["ba"], outputs[None])
    assert confidences(found.phones) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("wrong", ["cow", "a", "at", "catalog"])
def test_a_wrong_word_is_doubted_and_its_neighbours_are_not(wrong):
    """Even one that matches a part of what was said."""
    graphs = GraphCompiler.for_tokens(TOKENS, word_boundary="|")
    (found,) = graphs.align([f"the {wrong} sat"], heard("the_|_c__a__t___|_sat")[None])
    before, word, after = confidences(found.words)
    assert word < 0.1
    assert min(before, after) > 0.99


@pytest.mark.parametrize("scale", [0, 1e4, 1e37])
def test_any_finite_outputs_give_values_from_0_to_1(scale):
    graphs = GraphCompiler.for_tokens(TOKENS, word_boundary="|")
    outputs = np.random.default_rng(0).normal(size=(1, 20, len(TOKENS))) * scale
    with np.errstate(all="raise"):
        (found,) = graphs.align(["one two"], outputs)
    values = confidences(found.words + found.phones)
    assert len(values) == 9
    assert all(0 <= value <= 1 for value in values)
    if scale == 0:  # a model that has no idea is not a confident one
        assert confidences(found.words) == pytest.approx([1 / len(TOKENS)] * 2)
