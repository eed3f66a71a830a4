"""Inputs on which other LF-MMI libraries give a wrong number or crash."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import chaincore as cc
from tests import graphs, reference
from tests.graphs import D2, assert_keeps_promise, linear, outputs, to_den, to_fst, to_sup
from tests.reference import Graph

pytestmark = pytest.mark.usefixtures("isa")
OPTS = cc.ChainOptions(l2_regularize=0.01, leaky_hmm_coefficient=0.1)
LOOPING = linear([1], loops=True)


def objective(sup, y, den=None, **keywords):
    return cc.compute_chain_objf_and_deriv(
        OPTS, den or to_den(D2), sup, y, xent_deriv=True, **keywords
    )


def assert_equals_solo_runs(result, sup, y, sequences):
    for b in sequences:
        length = sup.lengths[b]
        solo = objective(sup[b], y[b : b + 1, :length])
        assert (result.num_logprob[b], result.den_logprob[b]) == (
            *solo.num_logprob,
            *solo.den_logprob,
        )
        np.testing.assert_array_equal(result.deriv[b, :length], solo.deriv[0])
        np.testing.assert_array_equal(result.xent_deriv[b, :length], solo.xent_deriv[0])


def test_two_self_loops_give_softmax(rng):
    y = outputs(rng, 3, 9, 2)
    result = cc.denominator_forward_backward(to_den(D2), y, leaky_hmm_coefficient=0)
    np.testing.assert_allclose(result.logprob, (logsumexp(y, 2) - math.log(2)).sum(1), atol=1e-5)
    np.testing.assert_allclose(result.posteriors, softmax(y, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("bad", "status", "logprob"),
    [
        (to_fst(linear([1, 2, 1, 2, 1])), cc.Status.NO_PATH, -np.inf),
        (cc.Fst.from_arcs([], {}), cc.Status.NO_PATH, -np.inf),
        (to_fst(linear([1, 0, 2])), cc.Status.INVALID_GRAPH, np.nan),
    ],
)
def test_a_bad_numerator_fails_alone(rng, bad, status, logprob):
    sup = cc.Supervision([to_fst(LOOPING), bad, to_fst(LOOPING)], [3, 3, 3], weights=[1, 0.5, 1])
    y = outputs(rng, 3, 3, 2)
    with pytest.warns(cc.ChainWarning, match=rf"1 of 3 .*: 1 \({status.name}\)") as caught:
        result = objective(sup, y)
    assert len(caught) == 1
    assert result.status.tolist() == [0, status, 0]
    np.testing.assert_equal(result.num_logprob[1], logprob)
    assert not result.deriv[1].any()
    assert not result.xent_deriv[1].any()
    assert_equals_solo_runs(result, sup, y, [0, 2])
    others = objective(sup[::2], y[::2])
    assert result.tot_like == pytest.approx(others.tot_like - 15)
    assert (result.tot_l2_term, result.tot_weight) == (others.tot_l2_term, 7.5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 18])
def test_a_non_finite_output_fails_its_sequence_alone(rng, value, column):
    sup, y = to_sup([LOOPING] * 3, [5, 5, 5]), outputs(rng, 3, 5, 19)
    y[1, 2, column] = value
    clamped = [lambda: cc.denominator_forward_backward(to_den(D2), y), lambda: objective(sup, y)]
    unclamped = [lambda: cc.numerator_forward_backward(sup, y), lambda: cc.align(sup, y)]
    for call in clamped if value == -np.inf else unclamped + clamped:
        with pytest.warns(cc.ChainWarning, match="NON_FINITE_INPUT"):
            result = call()
        assert result.status.tolist() == [0, cc.Status.NON_FINITE_INPUT, 0]
    assert np.isnan([result.num_logprob[1], result.den_logprob[1]]).all()
    assert not result.deriv[1].any()
    assert_equals_solo_runs(result, sup, y, [0, 2])


def test_the_largest_float_is_finite():
    y = np.array([[[np.finfo(np.float32).min, 0]]], np.float32)
    result = objective(to_sup([linear([2])]), y)
    assert result.status[0] == cc.Status.OK
    assert result.tot_l2_term == pytest.approx(-0.005 * float(y[0, 0, 0]) ** 2)
    assert np.isfinite(result.deriv).all()


def test_padding_is_never_read(rng):
    lengths = np.array([3, 50, 1, 17])
    is_padding = np.arange(50) >= lengths[:, None]
    sup, y = to_sup([LOOPING] * 4, lengths), outputs(rng, 4, 50, 2)
    y[is_padding] = np.nan
    result = objective(sup, y)
    assert_equals_solo_runs(result, sup, y, range(4))
    assert not result.deriv[is_padding].any()
    assert not result.xent_deriv[is_padding].any()
    assert result.tot_weight == 71
    assert result.tot_l2_term == pytest.approx(-0.005 * np.nansum(y.astype(float) ** 2))


@pytest.mark.parametrize("budget", [None, 100_000])
def test_a_hopeless_transcript_does_not_underflow(rng, budget):
    graph = linear(rng.integers(1, 6, 200), cost=0.5, loops=True)
    y = outputs(rng, 1, 600, 6, scale=1) - 20
    y[:, :, 5] = 20
    result = cc.numerator_forward_backward(to_sup([graph]), y, scratch_budget=budget)
    assert result.logprob[0] < -10_000
    assert_keeps_promise(result, 0, reference.numerator(graph, y[0]), 600)


@pytest.mark.parametrize("leak", [1e-5, 0])
def test_long_confident_outputs(rng, leak):
    graph = graphs.chain_like(rng, 40, 30)
    y = graphs.confident_outputs(rng, 1, 1500, 30)
    expected = reference.denominator(graph, y[0], leak)
    for keywords in ({}, {"posteriors": False}, {"scratch_budget": 200_000}):
        result = cc.denominator_forward_backward(
            to_den(graph), y, leaky_hmm_coefficient=leak, **keywords
        )
        assert_keeps_promise(result, 0, expected, 1500)


@pytest.mark.parametrize("posteriors", [True, False])
def test_a_branch_that_underflows_and_then_wins(posteriors):
    loops = Graph([(0, 1, 1, 0), (0, 2, 2, 0), (1, 1, 1, 0), (2, 2, 2, 0)], {1: 0, 2: 0})
    y = np.array([[[10, -10]] * 6 + [[-10, 10]] * 12], np.float32)
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(
            to_den(loops, "utterance"), y, leaky_hmm_coefficient=0, posteriors=posteriors
        )
    assert_keeps_promise(result, 0, (60, [[0, 1]] * 18), 18)
    assert profile.redone_sequences == 1


@pytest.mark.parametrize("posteriors", [True, False])
def test_a_long_chain_as_the_denominator(rng, posteriors):
    graph = linear(rng.integers(1, 11, 149), cost=0.7, loops=True)
    y = graphs.confident_outputs(rng, 2, 200, 10, peak=12)
    result = cc.denominator_forward_backward(to_den(graph, "utterance"), y, posteriors=posteriors)
    for b in range(2):
        assert np.isfinite(result.logprob[b])
        assert_keeps_promise(result, b, reference.denominator(graph, y[b], 1e-5, "utterance"), 200)


def test_a_positive_objective_names_its_causes():
    with pytest.warns(cc.ChainWarning, match="positive.*unnormalized.*boundary='chunk'"):
        result = objective(to_sup([linear([1, 2], cost=-1)]), np.zeros((1, 2, 2)))
    assert result.tot_like > 0


@pytest.mark.parametrize("l2", [0, 0.1])
@pytest.mark.parametrize("deriv", [False, True])
@pytest.mark.parametrize("xent_deriv", [False, True])
def test_every_field_of_a_failure_is_defined(l2, deriv, xent_deriv):
    arguments = cc.ChainOptions(l2_regularize=l2), to_den(D2), to_sup([linear([1])])
    with pytest.warns(cc.ChainWarning):
        r = cc.compute_chain_objf_and_deriv(
            *arguments, np.full((1, 4, 2), 40.0), deriv=deriv, xent_deriv=xent_deriv
        )
    assert (r.tot_like, r.tot_l2_term, r.tot_out_of_range_term, r.tot_weight) == (-40, 0, 0, 4)
    assert (r.num_logprob[0], r.den_logprob[0]) == (-np.inf, pytest.approx(120, abs=1e-3))
    np.testing.assert_equal(r.deriv, np.zeros((1, 4, 2)) if deriv else None)
    np.testing.assert_equal(r.xent_deriv, np.zeros((1, 4, 2)) if xent_deriv else None)


def read_only(y):
    return np.frombuffer(y.tobytes(), np.float32).reshape(y.shape)


def first_of_packed_records(y):
    """NumPy calls it aligned, as it ignores the stride of an axis of one."""
    records = np.zeros(len(y), [("y", "f4", y.shape[1:]), ("flag", "u1")])
    records["y"] = y
    return records["y"][:1]


def unaligned(y):
    return np.frombuffer(b"\0" + y.tobytes(), np.float32, offset=1).reshape(y.shape)


@pytest.mark.parametrize(
    "view",
    [
        lambda y: y.transpose(1, 0, 2),
        lambda y: y.transpose(0, 2, 1),
        lambda y: y[:, ::3],
        lambda y: y[::-1, ::-1],
        lambda y: y[:, :, 3:21],
        lambda y: y[:, :, ::2],
        lambda y: np.broadcast_to(y[:1], y.shape),
        lambda y: y.astype(np.float16),
        lambda y: y.astype(np.float64),
        lambda y: y.astype(">f4"),
        read_only,
        unaligned,
        first_of_packed_records,
    ],
)
def test_any_layout_equals_its_contiguous_copy(rng, view):
    y = view(outputs(rng, 5, 7, 24))
    before, sup = y.copy(), to_sup([LOOPING] * len(y))
    result, expected = objective(sup, y), objective(sup, np.array(y, np.float32, order="C"))
    assert (result.tot_like, result.tot_l2_term) == (expected.tot_like, expected.tot_l2_term)
    np.testing.assert_array_equal(result.deriv, expected.deriv, strict=True)
    np.testing.assert_array_equal(y, before)


def test_a_matrix_is_in_kaldis_row_order(rng):
    y, sup = outputs(rng, 3, 5, 2), to_sup([LOOPING] * 3, [5, 2, 4])
    matrix = y.transpose(1, 0, 2).reshape(15, 2)
    expected = objective(sup, y).deriv.transpose(1, 0, 2).reshape(15, 2)
    np.testing.assert_array_equal(objective(sup, matrix).deriv, expected)
    with pytest.raises(ValueError, match="needs the batch size"):
        cc.denominator_forward_backward(to_den(D2), matrix)
    with pytest.raises(ValueError, match="14 rows, not a multiple of 3"):
        objective(sup, matrix[:14])


@pytest.mark.parametrize(
    ("graph", "lengths", "shape", "message"),
    [
        (LOOPING, [4], (1, 4, 1), "has 2 pdfs, but nnet_output has 1 columns"),
        (linear([7]), [1], (1, 4, 2), "numerator 0 has the label 7, but nnet_output has 2 columns"),
        (LOOPING, [5], (1, 4, 2), r"lengths\[0\] is 5, but nnet_output has 4 frames"),
        (LOOPING, [4], (3, 4, 2), "has 1 sequences, but nnet_output has 3"),
        (LOOPING, [4], (4,), r"its shape is \(4,\)"),
    ],
)
def test_a_mismatch_names_both_numbers(graph, lengths, shape, message):
    with pytest.raises(ValueError, match=message):
        objective(to_sup([graph], lengths), np.zeros(shape))


@pytest.mark.parametrize("shape", [(0, 5, 2), (0, 0, 0), (0, 2)])
def test_an_empty_batch_gives_zeros(shape):
    result = objective(cc.Supervision([]), np.zeros(shape))
    assert (result.tot_like, result.tot_l2_term, result.tot_weight) == (0, 0, 0)
    assert (result.deriv.shape, result.status.shape) == (shape, (0,))
