"""Supervisions, options and graphs as values."""

import dataclasses
import pickle

import numpy as np
import pytest

import chaincore as cc
from tests.graphs import D2, linear, outputs, to_den, to_fst, to_sup

FSTS = [to_fst(linear(labels, loops=True)) for labels in ([1], [1, 2], [2, 1, 2])]


def test_indexing_and_merging_keep_everything():
    sup = cc.Supervision(
        FSTS, [2, 3, 4], weights=[1, 2, 3], deriv_weights=[[0, 0.5], None, [2] * 4]
    )
    merged = cc.Supervision.merge([sup[-1], cc.Supervision([]), sup[:2]])
    assert merged.fsts == (FSTS[2], FSTS[0], FSTS[1])
    assert (merged.lengths.tolist(), merged.weights.tolist()) == ([4, 2, 3], [3, 1, 2])
    assert merged.deriv_weights.tolist() == [[2, 2, 2, 2], [0, 0.5, 1, 1], [1, 1, 1, 1]]
    assert [len(part) for part in sup] == [1, 1, 1]
    with pytest.raises(IndexError):
        sup[3]
    with pytest.raises(ValueError, match="cannot merge"):
        cc.Supervision.merge([sup, sup.with_lengths(None)])


def test_lengths_can_come_later(rng):
    sup, y = cc.Supervision(FSTS), outputs(rng, 3, 6, 2)
    later = cc.numerator_forward_backward(sup.with_lengths([2, 6, 3]), y)
    at_once = cc.numerator_forward_backward(cc.Supervision(FSTS, [2, 6, 3]), y)
    assert later.logprob.tolist() == at_once.logprob.tolist()
    assert sup.lengths is None
    assert cc.numerator_forward_backward(sup, y).posteriors.sum() == pytest.approx(18)


def test_min_lengths():
    never = cc.Fst.from_arcs([(0, 0, 1, 0)], {1: 0})
    assert cc.Supervision([*FSTS, never, to_fst(D2)]).min_lengths.tolist() == [1, 2, 3, -1, 0]


def test_a_supervision_owns_its_arrays():
    lengths = np.array([3, 3, 3], np.int32)
    sup = cc.Supervision(FSTS, lengths)
    lengths[0] = 9
    assert sup.lengths[0] == 3
    for array in (sup.lengths, sup.weights, FSTS[0].arcs, to_den(D2).initial_probs):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lengths": [1, 2]}, "3 FSTs, but 2 lengths"),
        ({"lengths": [1, -2, 3]}, r"lengths\[1\] is -2"),
        ({"lengths": [1, 2.5, 3]}, "whole numbers .* 2.5"),
        ({"lengths": [1, 2**32 + 1, 3]}, "4294967297"),
        ({"weights": [1, np.nan, 1]}, r"weights\[1\] is nan"),
        ({"lengths": [1, 2, 3], "deriv_weights": np.ones((3, 2))}, r"deriv_weights\[2\] has 2"),
    ],
)
def test_a_bad_supervision_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        cc.Supervision(FSTS, **keywords)


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(cc.ChainOptions)])
@pytest.mark.parametrize("value", [-0.1, np.nan, np.inf, "0.1"])
def test_a_bad_option_is_named(field, value):
    with pytest.raises((ValueError, TypeError), match=field):
        cc.ChainOptions(**{field: value})


def test_wrong_kinds_of_argument_are_named():
    opts, den, sup, y = cc.ChainOptions(), to_den(D2), to_sup([D2]), np.zeros((1, 2, 2))
    for call, message in (
        (lambda: cc.compute_chain_objf_and_deriv(opts, FSTS[0], sup, y), "den must be a Denom"),
        (lambda: cc.compute_chain_objf_and_deriv(opts, den, sup, y.astype(int)), "floats, not int"),
        (lambda: cc.compute_chain_objf_and_deriv(opts, den, sup, y, device="tpu"), "'tpu'"),
        (lambda: cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=1), "below 1"),
        (lambda: cc.DenominatorGraph(FSTS[0], boundary="whole"), "'whole'"),
        (lambda: cc.DenominatorGraph(7), "not int"),
        (lambda: cc.Supervision(FSTS[0]), "a list"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_pickles_hold_arguments_under_public_names(rng):
    sup = cc.Supervision(FSTS, [3, 4, 5], weights=[1, 2, 3], deriv_weights=np.full((3, 5), 0.5))
    objects = cc.ChainOptions(l2_regularize=0.1, boost=0.2), to_den(D2, "utterance"), sup
    stored = pickle.dumps(objects)
    assert b"chaincore._" not in stored
    restored, y = pickle.loads(stored), outputs(rng, 3, 5, 2)
    assert (restored[0], restored[1].boundary) == (objects[0], "utterance")
    np.testing.assert_array_equal(restored[2].deriv_weights, sup.deriv_weights)
    before, after = (cc.compute_chain_objf_and_deriv(*these, y) for these in (objects, restored))
    np.testing.assert_array_equal(before.deriv, after.deriv)


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(cc.FormatError, match="format 99"):
        cc.ChainOptions().__setstate__((99, {}))


@pytest.mark.parametrize("value", ["false", 0.5])
def test_clamp_outputs_must_be_a_truth_value(value):
    with pytest.raises(TypeError, match="clamp_outputs must be True or False"):
        cc.ChainOptions(clamp_outputs=value)
