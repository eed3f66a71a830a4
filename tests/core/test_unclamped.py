"""With `clamp_outputs=False`, any finite outputs are exact, and -inf is a probability of 0."""

import numpy as np
import pytest
from scipy.special import log_softmax

import chaincore as cc
from bench import synthetic
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, linear, outputs, to_den, to_sup

pytestmark = pytest.mark.usefixtures("isa")


def check(graph, y, leak, boundary="chunk"):
    expected = [reference.denominator(graph, rows, leak, boundary, limit=np.inf) for rows in y]
    for posteriors in (True, False):
        with cc.Profile() as profile:
            result = cc.denominator_forward_backward(
                to_den(graph, boundary),
                y,
                leaky_hmm_coefficient=leak,
                clamp_outputs=False,
                posteriors=posteriors,
            )
        for b, answer in enumerate(expected):
            assert_keeps_promise(result, b, answer, y.shape[1])
    return profile.redone_sequences


@pytest.mark.parametrize("boundary", ["chunk", "utterance"])
@pytest.mark.parametrize("leak", [0, 1e-5])
@pytest.mark.parametrize("scale", [2, 25, 150, 3000])
def test_outputs_of_any_spread(rng, boundary, leak, scale):
    for graph in (graphs.chain_like(rng, 37, 21), graphs.random_labels(rng, 14, 60, 21)):
        check(graph, outputs(rng, 5, 12, 21, scale=scale), leak, boundary)


@pytest.mark.parametrize(("offset", "redone"), [(-400, 0), (77.7, 0), (600, 3), (-3e6, 3)])
def test_each_frame_may_have_its_own_offset(rng, offset, redone):
    y = outputs(rng, 3, 20, 21) + np.float32(offset * rng.uniform(0.95, 1, (3, 20, 1)))
    assert check(graphs.chain_like(rng, 37, 21), y, 0.1) == redone


def test_masks_and_columns_that_no_arc_reads_stay_in_float32(rng):
    y = outputs(rng, 3, 20, 23)
    y[:, :, 21:] = 1e30
    y[:, ::2, :3] = np.finfo(np.float32).min
    assert check(graphs.chain_like(rng, 37, 21), y, 0.1) == 0


def test_the_largest_outputs():
    top = float(np.finfo(np.float32).max)
    y = np.float32([[[top, top], [-top, 0], [-top, -top]]])
    result = cc.denominator_forward_backward(to_den(graphs.D2), y, clamp_outputs=False)
    assert result.status[0] == cc.Status.OK
    np.testing.assert_allclose(result.posteriors[0], [[0.5, 0.5], [0, 1], [0.5, 0.5]], atol=1e-6)


def test_log_softmax_does_not_change_the_objective(rng):
    opts = cc.ChainOptions(clamp_outputs=False, boost=0.2)
    den, sup = to_den(graphs.chain_like(rng, 20, 9)), to_sup([linear([3, 5], loops=True)] * 2)
    logits = outputs(rng, 2, 15, 9, scale=20)
    raw, normalized = (
        cc.compute_chain_objf_and_deriv(opts, den, sup, y) for y in (logits, log_softmax(logits, 2))
    )
    assert raw.tot_like == pytest.approx(normalized.tot_like, abs=1e-3)
    np.testing.assert_allclose(raw.deriv, normalized.deriv, atol=1e-4)
    assert raw.tot_out_of_range_term == normalized.tot_out_of_range_term == 0
    np.testing.assert_allclose(raw.deriv.sum(2), 0, atol=1e-5)


def test_a_confident_ctc_model_has_no_loss():
    den = cc.DenominatorGraph(synthetic.ctc_bigram(1), boundary="utterance")
    arguments = (
        den,
        cc.Supervision([synthetic.ctc_numerator([1])]),
        [[[0, -60], [-60, 0], [0, -60.0]]],
    )
    clamped = cc.compute_chain_objf_and_deriv(cc.ChainOptions(clamp_outputs=True), *arguments)
    assert clamped.tot_out_of_range_term == pytest.approx(-13.5)
    free = cc.compute_chain_objf_and_deriv(cc.ChainOptions(), *arguments)
    assert (free.tot_like, free.tot_out_of_range_term) == pytest.approx((0, 0), abs=1e-4)
    np.testing.assert_allclose(free.deriv, 0, atol=1e-4)


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")  # some sequences have no path
@pytest.mark.parametrize("boundary", ["chunk", "utterance"])
@pytest.mark.parametrize("leak", [0, 1e-200, 1e-30, 0.1])
def test_minus_infinity_is_a_probability_of_0(rng, boundary, leak):
    y = outputs(rng, 5, 9, 21)
    y[0, :, 3] = y[1, 4] = y[2, 0, 1:] = -np.inf
    y[3:][rng.random(y[3:].shape) < 0.6] = -np.inf
    for graph in (graphs.chain_like(rng, 37, 21), graphs.random_labels(rng, 6, 20, 21)):
        check(graph, y, leak, boundary)


@pytest.mark.parametrize("l2", [0, 0.1])
@pytest.mark.parametrize("leak", [0, 1e-200, 1e-30])
def test_the_penalties_leave_minus_infinity_out(rng, l2, leak):
    opts = cc.ChainOptions(
        l2_regularize=l2, leaky_hmm_coefficient=leak, boost=0.1, clamp_outputs=False
    )
    graph = graphs.chain_like(rng, 30, 19)
    numerators = [linear([3, 5], loops=True), linear([3, 5] * 4)]
    y = outputs(rng, 2, 8, 19)
    y[:, :, 1] = y[:, 6, 18] = y[0, 1, 4] = y[0, 6, 2] = -np.inf
    with cc.Profile() as profile:
        result = cc.compute_chain_objf_and_deriv(opts, to_den(graph), to_sup(numerators), y)
    assert profile.redone_sequences == (2 if leak else 0)
    finite = np.where(np.isinf(y), 0, y).astype(float)
    assert result.tot_l2_term == pytest.approx(-0.5 * l2 * (finite**2).sum())
    assert result.tot_out_of_range_term == 0
    assert not result.deriv[np.isinf(y)].any()
    for b, numerator in enumerate(numerators):
        num, num_post = reference.numerator(numerator, y[b])
        den, den_post = reference.denominator(graph, y[b] - 0.1 * num_post, leak, limit=np.inf)
        assert (result.num_logprob[b], result.den_logprob[b]) == pytest.approx((num, den), abs=1e-4)
        np.testing.assert_allclose(result.deriv[b], num_post - den_post - l2 * finite[b], atol=1e-5)


def test_a_transcript_that_needs_minus_infinity_has_no_path(rng):
    sup, y = to_sup([linear([1, 2], loops=True), linear([1, 3], loops=True)]), outputs(rng, 2, 6, 3)
    y[:, :, 1] = -np.inf
    opts, den = cc.ChainOptions(clamp_outputs=False), to_den(graphs.chain_like(rng, 20, 3))
    for call in (
        lambda: cc.numerator_forward_backward(sup, y),
        lambda: cc.align(sup, y),
        lambda: cc.compute_chain_objf_and_deriv(opts, den, sup, y),
    ):
        with pytest.warns(cc.ChainWarning, match="NO_PATH"):
            assert call().status.tolist() == [cc.Status.NO_PATH, cc.Status.OK]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_output_still_fails_alone(rng, value):
    y = outputs(rng, 3, 5, 2)
    y[1, 2, 0] = value
    with pytest.warns(cc.ChainWarning, match="NON_FINITE_INPUT"):
        result = cc.denominator_forward_backward(to_den(graphs.D2), y, clamp_outputs=False)
    assert result.status.tolist() == [0, cc.Status.NON_FINITE_INPUT, 0]
