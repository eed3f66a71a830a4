"""The shapes that have a path of their own: twins and thin matrices, and bands as numerators."""

import numpy as np
import pytest

import chaincore as cc
from bench import synthetic
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, from_fst, outputs, to_den, to_sup
from tests.reference import Graph

pytestmark = [
    pytest.mark.usefixtures("isa"),
    pytest.mark.filterwarnings("ignore::chaincore.ChainWarning"),  # random bands may lack a path
]


@pytest.mark.parametrize("leak", [0, 1e-30, 0.1])
@pytest.mark.parametrize("tokens", [5, 90])
def test_a_ctc_bigram(rng, tokens, leak):
    graph, lengths = from_fst(synthetic.ctc_bigram(tokens)), [9, 4, 7]
    y = outputs(rng, 3, 9, tokens + 1, scale=4)
    result = cc.denominator_forward_backward(
        to_den(graph, "utterance"), y, lengths, leaky_hmm_coefficient=leak
    )
    for b, n in enumerate(lengths):
        expected = reference.denominator(graph, y[b, :n], leak, "utterance")
        assert_keeps_promise(result, b, expected, n)


def test_states_that_share_only_some_arcs(rng):
    templates = [(rng.choice(40, 12, replace=False), rng.uniform(1, 3, 12)) for _ in range(9)]
    arcs = []
    for src in range(40):
        for dst, cost in zip(*templates[src % 9], strict=True):
            if rng.random() < 0.9:
                arcs.append((src, dst, 1 + dst % 7, cost + (rng.random() < 0.1)))
    graph, y = Graph(arcs, {0: 0}), outputs(rng, 1, 8, 7)
    result = cc.denominator_forward_backward(to_den(graph), y)
    assert_keeps_promise(result, 0, reference.denominator(graph, y[0], 1e-5), 8)


@pytest.mark.parametrize("leak", [1e-30, 0.1])
def test_rows_that_share_few_columns(rng, leak):
    """The CPU makes such a matrix thin. A few of its rows and columns are hundreds long."""
    size = 1500
    src, dst = (size * rng.random((2, 9000)) ** 2).astype(int)
    arcs = np.column_stack([src, dst, 1 + dst % 2, rng.uniform(1, 3, len(src))])
    graph, y = Graph(arcs, {0: 0}), outputs(rng, 16, 4, 2)
    den, expected = to_den(graph), reference.denominator(graph, y[0], leak)
    results = [
        cc.denominator_forward_backward(den, y[:batch], leaky_hmm_coefficient=leak, num_threads=1)
        for batch in (1, 4, 8, 16)
    ]
    assert_keeps_promise(results[0], 0, expected, 4)
    assert len({(r.logprob[0], r.posteriors[0].tobytes()) for r in results}) == 1


def random_band(rng):
    """Its states are numbered at random, and now and then an arc spoils the shape."""
    size = rng.integers(1, 40)
    names, (enter, loop) = rng.permutation(size), rng.integers(1, 7, (2, size))
    if rng.random() < 0.5:
        loop = enter
    arcs = [(0, 0, loop[0], 0.5)]
    for j in range(1, size):
        for k in range(min(j, 2) + 1):
            if rng.random() < (0.8, 1, 0.5)[k]:
                arcs.append((j - k, j, enter[j] if k else loop[j], rng.uniform(-1, 3)))
    if rng.random() < 0.3:
        arcs.append((*rng.integers(size, size=2), rng.integers(1, 7), 1.0))
    finals = {names[j]: rng.uniform(0, 2) for j in {size - 1, rng.integers(size // 2, size)}}
    return Graph([(names[i], names[j], *rest) for i, j, *rest in arcs], finals, names[0])


@pytest.mark.parametrize("scale", [0, 2, 300])
def test_random_bands(rng, scale):
    batch, lengths = [random_band(rng) for _ in range(40)], rng.integers(0, 50, 40)
    y = outputs(rng, 40, 50, 6, scale=scale)
    results = [
        cc.numerator_forward_backward(to_sup(batch, lengths), y, **keywords)
        for keywords in ({}, {"scratch_budget": 1}, {"posteriors": False})
    ]
    assert 0 < np.count_nonzero(results[0].status) < 20
    for b, (graph, n) in enumerate(zip(batch, lengths, strict=True)):
        assert_keeps_promise(results[0], b, reference.numerator(graph, y[b, :n]), n)
    assert results[0].posteriors.tobytes() == results[1].posteriors.tobytes()
    assert results[0].logprob.tobytes() == results[2].logprob.tobytes()


def test_a_band_around_masked_outputs(rng):
    graph, y = graphs.linear([1, 2, 3, 1], loops=True), outputs(rng, 1, 30, 3)
    y[0, 5:20, 1:] = np.finfo(np.float32).min
    result = cc.numerator_forward_backward(to_sup([graph]), y)
    assert_keeps_promise(result, 0, reference.numerator(graph, np.maximum(y[0], -1e4)), 30)
