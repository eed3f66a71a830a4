"""Denominators with epsilon arcs, against their paths and against the same graphs without them."""

import math
import pickle

import numpy as np
import pytest

import chaincore as cc
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, outputs, to_den
from tests.reference import Graph, without_epsilons

pytestmark = [
    pytest.mark.usefixtures("isa"),
    pytest.mark.filterwarnings("ignore::chaincore.ChainWarning"),  # random graphs may lack a path
]
BOUNDARIES = pytest.mark.parametrize("boundary", ["chunk", "utterance"])


def with_epsilons(rng, graph, count, costs=(0, 0, 0.4, 2.5, -1)):
    """Adds epsilons that follow a random order, and two states that only they enter."""
    order = rng.permutation(graph.size + 2)
    pairs = np.sort(rng.integers(len(order), size=(count, 2)))
    arcs = [(order[i], order[j], 0, rng.choice(costs)) for i, j in pairs if i < j]
    arcs += [(graph.size, rng.integers(graph.size), 1, 0.3)]
    return Graph([*graph.arcs, *arcs], {**graph.finals, graph.size + 1: 0.2}, graph.start)


def check(graph, y, leak, boundary, lengths=None, **keywords):
    """Returns how many sequences took more than float32."""
    dense, den = without_epsilons(graph), to_den(graph, boundary)
    lengths = lengths or [y.shape[1]] * len(y)
    limit = 30 if keywords.get("clamp_outputs", True) else np.inf
    expected = [
        reference.denominator(dense, rows[:n], leak, boundary, limit)
        for rows, n in zip(y, lengths, strict=True)
    ]
    for posteriors in (False, True):
        with cc.Profile() as profile:
            result = cc.denominator_forward_backward(
                den, y, lengths, leaky_hmm_coefficient=leak, posteriors=posteriors, **keywords
            )
        for b, n in enumerate(lengths):
            assert_keeps_promise(result, b, expected[b], n)
    return profile.redone_sequences


def walk(graph, y, state, pdfs=(), log_weight=0.0):
    """Yields (pdfs, weight) for every path from `state` to a final state, epsilons and all."""
    if len(pdfs) == len(y):
        yield pdfs, math.exp(log_weight + graph.log_final[state])
    for arc in np.flatnonzero(graph.src == state):
        pdf, through = graph.pdf[arc], log_weight + graph.log_weight[arc]
        if pdf < 0:
            yield from walk(graph, y, graph.dst[arc], pdfs, through)
        elif len(pdfs) < len(y):
            yield from walk(graph, y, graph.dst[arc], (*pdfs, pdf), through + y[len(pdfs), pdf])


def test_the_result_is_the_sum_over_all_paths(rng):
    for _ in range(20):
        graph = with_epsilons(rng, graphs.random_labels(rng, rng.integers(1, 5), 4, 3), 6)
        y, lengths = outputs(rng, 3, 3, 3), [3, 0, 1]
        result = cc.denominator_forward_backward(
            to_den(graph, "utterance"), y, lengths, leaky_hmm_coefficient=0
        )
        for b, n in enumerate(lengths):
            total, posteriors = 0.0, np.zeros((n, 3))
            for pdfs, weight in walk(graph, y[b, :n].astype(float), graph.start):
                total += weight
                posteriors[np.arange(n), list(pdfs)] += weight
            assert_keeps_promise(result, b, (reference.log(total), posteriors / (total or 1)), n)


@BOUNDARIES
@pytest.mark.parametrize("leak", [0, 1e-200, 1e-30, 0.1])  # these reach all three passes
def test_a_graph_equals_itself_without_epsilons(rng, boundary, leak):
    for scale in (2, 25):
        for base in (graphs.chain_like(rng, 37, 21), graphs.random_labels(rng, 14, 30, 21)):
            y = outputs(rng, 5, 12, 21, scale=scale)
            check(with_epsilons(rng, base, 25), y, leak, boundary, [12, 1, 7, 12, 3])


@BOUNDARIES
@pytest.mark.parametrize("extreme", [-100, -40, 45, 85, 228, 900])
def test_epsilons_beyond_float32_weights(rng, boundary, extreme):
    for leak in (0, 0.1):
        graph = with_epsilons(rng, graphs.chain_like(rng, 9, 8, 1), 12, (0, 1, extreme, extreme))
        y = np.concatenate([outputs(rng, 1, 15, 8), graphs.confident_outputs(rng, 2, 15, 8)])
        check(graph, y, leak, boundary)


def test_initial_probs_are_those_without_epsilons(rng):
    for _ in range(10):
        graph = with_epsilons(rng, graphs.random_labels(rng, 9, 14, 3), 12)
        expected = reference.initial_probs(without_epsilons(graph))
        np.testing.assert_allclose(to_den(graph).initial_probs, expected)


@pytest.mark.parametrize(("leak", "boundary"), [(0, "utterance"), (1e-5, "chunk")])
def test_a_back_off_bigram_stays_in_float32(rng, leak, boundary):
    graph, y = graphs.backoff_bigram(rng, 40, 150), graphs.spoken_tokens(rng, 2, 60, 41)
    assert check(graph, y, leak, boundary, clamp_outputs=False) == 0


@pytest.mark.parametrize("leak", [0.1, 1e-30, 1e-200])
def test_bits_depend_on_neither_the_batch_nor_threads_nor_budget(rng, leak):
    den = to_den(with_epsilons(rng, graphs.chain_like(rng, 50, 9), 40))
    y = outputs(rng, 16, 30, 9)

    def bits(batch, **keywords):
        r = cc.denominator_forward_backward(den, y[:batch], leaky_hmm_coefficient=leak, **keywords)
        return r.logprob[0], r.posteriors[0].tobytes()

    expected = bits(16, num_threads=1)
    for batch in (1, 3, 8):
        assert bits(batch, num_threads=2) == expected
        assert bits(batch, num_threads=2, scratch_budget=1) == expected


@pytest.mark.parametrize("rest", [-16.7, -19])
def test_a_junction_of_thousands_of_terms_below_the_last_digit(rest):
    """Every state has the same future, so each frame adds ln(sum(x))."""
    units, frames, cost = 3000, 300, float(np.float32(0.3))
    spokes = range(1, units + 1)
    arcs = [(0, s, s, 0) for s in spokes] + [(s, 0, 0, cost) for s in spokes]
    y = np.full((1, frames, units), rest, np.float32)
    y[0, np.arange(frames), np.arange(frames) % 2] = 0
    den = to_den(Graph(arcs, {0: 0}), "utterance")
    result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=0)
    x = np.exp(y[0].astype(float))
    expected = np.log(x.sum(1)).sum() - frames * cost, x / x.sum(1, keepdims=True)
    assert_keeps_promise(result, 0, expected, frames)


@pytest.mark.parametrize("depth", [1, 3, 40])
def test_level_paths_through_many_epsilons_a_frame(depth):
    """Were each weight rounded to float32, one path would gain on the other on every frame."""
    cost, frames = float(np.float32(0.3750)), 1000
    steps = [(2 + k, 3 + k, 0, cost) for k in range(depth)]
    arcs = [(0, 1, 1, 0), (1, 1, 1, 0), (0, 2, 2, 0), *steps, (2 + depth, 2, 2, -depth * cost)]
    den = to_den(Graph(arcs, {1: 0, 2: 0}), "utterance")
    result = cc.denominator_forward_backward(den, np.zeros((1, frames, 2)), leaky_hmm_coefficient=0)
    assert_keeps_promise(result, 0, (math.log(2), np.full((frames, 2), 0.5)), frames)


@pytest.mark.parametrize(
    ("epsilons", "states"), [([(1, 1)], "1"), ([(0, 1), (1, 2), (2, 3), (3, 2), (3, 4)], "[23]")]
)
def test_a_cycle_of_epsilons_is_refused_by_name(epsilons, states):
    graph = Graph([(0, 1, 1, 0), *((src, dst, 0, 1) for src, dst in epsilons)], {1: 0})
    with pytest.raises(ValueError, match=f"state {states} .* cycle of epsilon arcs"):
        to_den(graph)


def test_a_graph_of_epsilons_alone_is_empty():
    with pytest.raises(ValueError, match="empty: no arc with a pdf"):
        to_den(Graph([(0, 1, 0, 0)], {1: 0}))


def test_a_pickle_keeps_the_epsilons(rng):
    den, y = to_den(graphs.backoff_bigram(rng, 9, 20), "utterance"), outputs(rng, 2, 5, 10)
    restored = pickle.loads(pickle.dumps(den))
    assert restored.num_arcs == den.num_arcs
    before, after = (cc.denominator_forward_backward(graph, y) for graph in (den, restored))
    np.testing.assert_array_equal(before.posteriors, after.posteriors)
