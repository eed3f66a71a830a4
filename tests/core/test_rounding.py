"""Inputs built so that float32 errs the same way on every frame."""

import math

import numpy as np
import pytest

import chaincore as cc
from tests import reference
from tests.graphs import assert_keeps_promise, to_den, to_sup
from tests.reference import Graph

pytestmark = pytest.mark.usefixtures("isa")


def check(graph, y, leak, boundary="chunk"):
    expected = reference.denominator(graph, y, leak, boundary)
    for posteriors in (True, False):
        result = cc.denominator_forward_backward(
            to_den(graph, boundary), y[None], leaky_hmm_coefficient=leak, posteriors=posteriors
        )
        assert_keeps_promise(result, 0, expected, len(y))


def test_negative_costs_do_not_hide_underflow():
    loops = [(0, 1, 1, 0), (0, 2, 2, 0), (1, 1, 1, 0), (2, 2, 2, 0)]
    graph = Graph([*loops, (1, 3, 3, -19), (3, 4, 3, -19), (4, 5, 3, 0)], {5: 0})
    y = [[-30, 30, 0]] * 4 + [[30, -30, -30]] * 5 + [[-30, -30, 22]] + [[0, 0, 0]] * 2
    check(graph, np.float32(y), 0, "utterance")


def one_hot_among(frames, pdfs, rest):
    y = np.full((frames, pdfs), rest, np.float32)
    y[np.arange(frames), np.arange(frames) % 2] = 0
    return y


@pytest.mark.parametrize("units", [42, 127])
def test_many_entering_arcs_below_the_last_digit(units):
    """Every state has the same future, so each frame adds ln(sum(x))."""
    graph = Graph([(i, j, j + 1, 0) for i in range(units) for j in range(units)], {0: 0})
    y = one_hot_among(1000, units, -16.7)
    x = np.exp(y.astype(float))
    result = cc.denominator_forward_backward(to_den(graph), y[None], leaky_hmm_coefficient=0)
    assert_keeps_promise(result, 0, (np.log(x.sum(1)).sum(), x / x.sum(1, keepdims=True)), 1000)


@pytest.mark.parametrize("rest", [-16.7, -19, -21])
def test_many_strays_below_the_last_digit(rest):
    graph = Graph([(0, 0, label, 0) for label in range(1, 3001)], {0: 0})
    check(graph, one_hot_among(150, 3000, rest), 0)


def test_many_parallel_arcs():
    graph = Graph([(s, 1 - s, 1, math.log(1000)) for s in (0, 1)] * 1000, {0: 0})
    check(graph, np.zeros((500, 1), np.float32), 0)


@pytest.mark.parametrize("cost", [0.375, 7.4425616, 9.47097, 11.55623])
@pytest.mark.parametrize(("frames", "redone"), [(1000, 0), (5000, 1)])
def test_two_paths_that_stay_level(frames, redone, cost):
    cost = float(np.float32(cost))
    loops = Graph([(0, 1, 1, 0), (0, 2, 2, cost), (1, 1, 1, 0), (2, 2, 2, cost)], {1: 0, 2: 0})
    y = np.tile(np.float32([0, cost]), (1, frames, 1))
    den = to_den(loops, "utterance")
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=0)
    assert_keeps_promise(result, 0, (math.log(2), np.full((frames, 2), 0.5)), frames)
    assert profile.redone_sequences == redone


@pytest.mark.parametrize("clamp_outputs", [True, False])
@pytest.mark.parametrize(("frames", "leak"), [(1000, 0), (3000, 0), (3000, 1e-200)])
def test_boosted_outputs_are_not_rounded(frames, leak, clamp_outputs):
    """The numerator takes the first path, and the boost brings it level with the second."""
    y = np.float32([20.3, 20.2])
    loops = Graph([(0, 1, 1, 0), (0, 2, 2, 0), (1, 1, 1, 0), (2, 2, 2, 0)], {1: 0, 2: 0})
    opts = cc.ChainOptions(boost=0.1, leaky_hmm_coefficient=leak, clamp_outputs=clamp_outputs)
    sup = to_sup([Graph([(0, 0, 1, 1)], {0: 0})])
    result = cc.compute_chain_objf_and_deriv(
        opts, to_den(loops, "utterance"), sup, steady(frames, y)[None]
    )
    paths = frames * (y - np.array([0.1, 0]))
    total = np.logaddexp(*paths)
    second = math.exp(paths[1] - total)
    assert result.den_logprob[0] == pytest.approx(total, abs=1e-4 + 1e-6 * frames)
    np.testing.assert_allclose(result.deriv[0], [[second, -second]] * frames, rtol=0, atol=1e-4)


def with_rival(arcs):
    """From state 0, one path stays in state 1 on pdf 0. The other begins in state 2 of `arcs`."""
    arcs = [(0, 1, 1, 0), (1, 1, 1, 0), (0, 2, 2, 0), *arcs]
    return Graph(arcs, dict.fromkeys(range(1, 1 + max(arc[1] for arc in arcs)), 0))


def steady(frames, row):
    return np.tile(np.float32(row), (frames, 1))


@pytest.mark.parametrize("leak", [0, 1e-5])
@pytest.mark.parametrize("frames", [50, 1000])
def test_a_hub_that_drops_its_spokes_from_beta(frames, leak):
    spokes = [arc for k in range(3, 2002) for arc in ((2, k, k, 0), (k, 2, 2, 0))]
    graph = with_rival([(2, 2, 2, 0), *spokes])
    check(graph, steady(frames, [0, 0] + [-18.1] * 1999), leak, "utterance")


@pytest.mark.parametrize("leak", [1e-3, 0.1])
def test_two_long_level_paths_that_the_leak_hardly_reaches(leak):
    """The way to them is so unlikely that their initial probabilities are next to nothing."""
    cost = float(np.float32(9.47097))
    arcs = [(0, 0, 3, 0), (0, 1, 1, 40), (0, 2, 2, 40 + cost), (1, 1, 1, 0), (2, 2, 2, cost)]
    check(Graph(arcs, {1: 0, 2: 0}), steady(5000, [0, cost, -30]), leak, "utterance")


def tailed_cycle(rng, first, label, tail_label):
    """A cycle of two states, with many small terms in the sums for their alphas, betas or both."""
    size = int(rng.choice([2, 4, 7, 8, 15, 16, 31, 64, 150]))
    one, other, tails = first, first + 1, range(first + 2, first + 2 + size)
    arcs = [(one, other, label, 0), (other, one, label, 0)]
    ways_out = [one, other][: rng.integers(1, 3)]
    ways_back = [other, one][: rng.integers(1, 3)]
    for k in tails:
        spread = rng.choice([0, 0.3]) * rng.random()
        arcs += [(i, k, tail_label, spread) for i in ways_out]
        arcs += [(k, j, label if rng.random() < 0.9 else tail_label, 0) for j in ways_back]
    return [arcs[a] for a in rng.permutation(len(arcs))], tails.stop


@pytest.mark.parametrize("seed", range(12))
def test_rival_paths_whose_sums_have_terms_near_the_last_digit(seed):
    """Two parts of a graph stay level, so any error that one makes on every frame adds up."""
    rng = np.random.default_rng(seed)
    one, end = tailed_cycle(rng, 1, 1, 3)
    other, last = tailed_cycle(rng, end, 2, 4)
    graph = Graph([(0, 1, 1, 0), (0, end, 2, 0), *one, *other], dict.fromkeys(range(1, last), 0))
    row = np.array([0, 0, *rng.uniform(-19, -16, 2)]) + rng.choice([0, rng.uniform(-8, 8)])
    frames, leak = rng.choice([300, 1000, 1000, 1500]), rng.choice([0, 0, 1e-8])
    check(graph, steady(frames, row), leak, "utterance")


@pytest.mark.parametrize("seed", range(12))
def test_rival_paths_whose_weights_round_apart(seed):
    rng = np.random.default_rng(seed)
    costs = np.float32(rng.uniform(0, 25, 2)).tolist()
    arcs = [(src, k, k, cost) for k, cost in enumerate(costs, 1) for src in (0, k)]
    check(Graph(arcs, {1: 0, 2: 0}), steady(1000, costs), 0, "utterance")


def test_parallel_arcs_too_unlikely_for_float64_do_not_add_to_the_result():
    likely = [(0, 1, 1, 0), (1, 2, 1, 0), (2, 2, 1, 0)]
    graph = Graph([*likely, (0, 2, 2, 1000), (0, 2, 2, 1000), (0, 3, 2, 340)], {2: 0, 3: 0})
    check(graph, np.float32([[0, 30]]), 0, "utterance")


def test_a_small_weight_and_a_huge_overlap_keep_the_denominators_gradient():
    den = to_den(Graph([(0, 0, 1, -3), (0, 0, 2, -3)], {0: 0}))
    sup = to_sup([Graph([(0, 0, 1, 0)], {0: 0})], weights=[0.01])
    result = cc.compute_chain_objf_and_deriv(cc.ChainOptions(), den, sup, np.full((1, 10, 2), 30.0))
    np.testing.assert_allclose(result.deriv[0], [[0.005, -0.005]] * 10, rtol=1e-5)
