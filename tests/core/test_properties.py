"""Random graphs against path enumeration, float64 logs and central differences."""

import numpy as np
import pytest

import chaincore as cc
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, outputs, to_den, to_sup

pytestmark = [
    pytest.mark.usefixtures("isa"),
    pytest.mark.filterwarnings("ignore::chaincore.ChainWarning"),  # random graphs may lack a path
]
BOUNDARIES = pytest.mark.parametrize("boundary", ["chunk", "utterance"])


@BOUNDARIES
@pytest.mark.parametrize("leak", [0.0, 1e-5, 0.3])
def test_denominator_equals_the_sum_over_paths(rng, boundary, leak):
    lengths = [3, 0, 1, 2]
    for _ in range(12):
        graph = graphs.random_labels(rng, rng.integers(1, 5), rng.integers(2, 7), 3)
        y = outputs(rng, 4, 3, 4)
        result = cc.denominator_forward_backward(
            to_den(graph, boundary), y, lengths, leaky_hmm_coefficient=leak
        )
        for b, length in enumerate(lengths):
            expected = reference.sum_over_paths(graph, y[b, :length], boundary, leak)
            assert_keeps_promise(result, b, expected, length)


def test_numerator_and_alignment_equal_exhaustive_search(rng):
    batch = [graphs.random_labels(rng, rng.integers(1, 5), 5, 3) for _ in range(40)]
    lengths = rng.integers(5, size=40)
    y = outputs(rng, 40, 4, 3)
    result = cc.numerator_forward_backward(to_sup(batch, lengths), y)
    alignment = cc.align(to_sup(batch, lengths), y)
    assert 0 < np.count_nonzero(result.status) < 20
    for b, (graph, length) in enumerate(zip(batch, lengths, strict=True)):
        assert_keeps_promise(result, b, reference.sum_over_paths(graph, y[b, :length]), length)
        paths = list(reference.enumerate_paths(graph, y[b, :length].astype(float)))
        best = max(weight for _, weight in paths)
        assert alignment.status[b] == result.status[b]
        assert alignment.logprob[b] == pytest.approx(reference.log(best), abs=1e-9)
        padded = [[*pdfs, *[-1] * (4 - length)] for pdfs, w in paths if w >= best * (1 - 1e-9)]
        assert alignment.pdfs[b].tolist() in (padded if best else [[-1] * 4])


@BOUNDARIES
@pytest.mark.parametrize("leak", [0.0, 1e-200, 1e-30, 1e-5, 0.1])
@pytest.mark.parametrize("scale", [2.0, 25.0])
def test_denominator_equals_float64_logs(rng, boundary, leak, scale):
    for graph in (graphs.chain_like(rng, 37, 21), graphs.random_labels(rng, 14, 30, 21)):
        lengths = rng.integers(1, 30, size=6)
        y = outputs(rng, 6, 30, 23, scale=scale)
        expected = [
            reference.denominator(graph, y[b, :n], leak, boundary) for b, n in enumerate(lengths)
        ]
        for posteriors in (True, False):
            result = cc.denominator_forward_backward(
                to_den(graph, boundary),
                y,
                lengths,
                leaky_hmm_coefficient=leak,
                posteriors=posteriors,
            )
            for b, length in enumerate(lengths):
                assert_keeps_promise(result, b, expected[b], length)


@BOUNDARIES
@pytest.mark.parametrize("extreme", [-100.0, 60.0, 85.0, 228.0, 900.0])
def test_costs_beyond_float32_weights(rng, boundary, extreme):
    for leak in (0.0, 0.1):
        base = graphs.chain_like(rng, 9, 8, fan_out=2)
        arcs = [(*arc[:3], extreme if rng.random() < 0.3 else arc[3]) for arc in base.arcs]
        graph = reference.Graph(arcs, {**base.finals, 4: extreme})
        y = np.concatenate([outputs(rng, 2, 20, 8), graphs.confident_outputs(rng, 2, 20, 8)])
        for posteriors in (True, False):
            result = cc.denominator_forward_backward(
                to_den(graph, boundary), y, leaky_hmm_coefficient=leak, posteriors=posteriors
            )
            for b in range(4):
                expected = reference.denominator(graph, y[b], leak, boundary)
                assert_keeps_promise(result, b, expected, 20)


@BOUNDARIES
def test_deriv_equals_central_differences(rng, boundary):
    opts = cc.ChainOptions(l2_regularize=0.1, leaky_hmm_coefficient=0.1)
    den = to_den(graphs.chain_like(rng, 6, 4), boundary)
    sup = to_sup([graphs.linear([1, 3], loops=True)] * 2, [4, 3], weights=[1.0, 0.5])
    y = outputs(rng, 2, 4, 5)
    y[0, 1, 4] = 35  # a column that no arc reads

    def objective(values):
        r = cc.compute_chain_objf_and_deriv(opts, den, sup, values, deriv=False)
        return r.tot_like + r.tot_l2_term + r.tot_out_of_range_term

    deriv = cc.compute_chain_objf_and_deriv(opts, den, sup, y).deriv
    for index in np.ndindex(y.shape):
        step = np.zeros_like(y)
        step[index] = 1 / 32
        slope = (objective(y + step) - objective(y - step)) * 16
        assert deriv[index] == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize(("boost", "leak", "scale"), [(0, 0.1, 2), (0.7, 0.1, 2), (0.7, 0, 40)])
def test_objective_follows_its_formulas(rng, boost, leak, scale):
    opts = cc.ChainOptions(
        l2_regularize=0.01, leaky_hmm_coefficient=leak, out_of_range_regularize=0.2, boost=boost
    )
    graph = graphs.chain_like(rng, 20, 17, fan_out=2)
    numerators = [graphs.linear(rng.integers(1, 18, 4), loops=True) for _ in range(5)]
    lengths, weights = [20, 7, 13, 20, 4], [1, 0.5, 2, 0, 1]
    y = outputs(rng, 5, 20, 19, scale=scale)
    y[:, 2, 3], y[:, 3, 18] = 33, -41
    arguments = opts, to_den(graph), to_sup(numerators, lengths, weights=weights), y
    result = cc.compute_chain_objf_and_deriv(*arguments, xent_deriv=True)

    like = l2_term = out_of_range_term = 0
    deriv, xent_deriv = np.zeros((2, *y.shape))
    for b, (n, w) in enumerate(zip(lengths, weights, strict=True)):
        valid = y[b, :n].astype(np.float64)
        num, num_post = reference.numerator(numerators[b], valid)
        den, den_post = reference.denominator(graph, valid - boost * num_post, leak)
        excess = valid - np.clip(valid, -30, 30)
        like += w * (num - den)
        l2_term -= 0.005 * w * (valid**2).sum()
        out_of_range_term -= 0.1 * w * (excess**2).sum()
        deriv[b, :n] = w * (num_post - den_post - 0.01 * valid - 0.2 * excess)
        xent_deriv[b, :n] = w * num_post
        assert (result.num_logprob[b], result.den_logprob[b]) == pytest.approx((num, den), abs=1e-4)
    assert result.tot_like == pytest.approx(like, abs=1e-4)
    assert result.tot_l2_term == pytest.approx(l2_term, rel=1e-6)
    assert result.tot_out_of_range_term == pytest.approx(out_of_range_term, rel=1e-6)
    assert result.tot_weight == 53.5
    np.testing.assert_allclose(result.deriv, deriv, atol=2e-5)
    np.testing.assert_allclose(result.xent_deriv, xent_deriv, atol=1e-6)
    assert cc.compute_chain_objf_and_deriv(*arguments, deriv=False).tot_like == result.tot_like


def test_initial_probs(rng):
    dying = reference.Graph([(0, 1, 1, 0.5), (1, 2, 1, 0.1)], {0: 1.0, 2: 0.0})
    np.testing.assert_allclose(to_den(dying).initial_probs, [1 / 3] * 3)
    for _ in range(10):
        graph = graphs.random_labels(rng, 9, 14, 3)
        np.testing.assert_allclose(to_den(graph).initial_probs, reference.initial_probs(graph))
