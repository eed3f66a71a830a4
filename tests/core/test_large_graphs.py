"""Sizes at which 16-bit indexes, 32-bit offsets and long float32 sums go wrong."""

import math

import numpy as np
import pytest

import chaincore as cc
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, outputs, to_den
from tests.reference import Graph


def check(graph, y, leak=0.1, redone=0):
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(to_den(graph), y, leaky_hmm_coefficient=leak)
    assert profile.redone_sequences == redone
    assert_keeps_promise(result, 0, reference.denominator(graph, y[0], leak), y.shape[1])


def test_70000_states_and_pdfs(rng):
    check(graphs.chain_like(rng, 70_000, 70_000, fan_out=2), outputs(rng, 2, 3, 70_000))


def test_a_hub_with_equal_terms_does_not_gather_rounding():
    """70,000 arcs go into one state, out of it, and onto each pdf."""
    spokes = range(1, 70_001)
    arcs = [(0, s, 1, math.log(70_000)) for s in spokes] + [(s, 0, 2, 0.7) for s in spokes]
    arcs += [(0, 0, 3, 0.7)] + [(s, s, 4, 0.7) for s in spokes]
    check(Graph(arcs, {0: 0.0}), np.full((1, 8, 4), 0.3, np.float32), leak=1e-5)


def test_a_graph_with_random_labels(rng):
    check(graphs.random_labels(rng, 700, 90_000, 30), outputs(rng, 16, 4, 30))


def test_a_full_bigram_needs_the_same_memory_for_any_values(rng):
    units = 600
    src, dst = np.divmod(np.arange(units**2), units)
    costs = np.full(units**2, math.log(units), np.float32)
    den = cc.DenominatorGraph(cc.Fst.from_arcs(np.column_stack([src, dst, dst + 1, costs]), {0: 0}))
    scratch = set()
    for y in (outputs(rng, 2, 5, units), graphs.confident_outputs(rng, 2, 5, units)):
        with cc.Profile() as profile:
            result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=0)
        scratch.add(profile.scratch_bytes)
        x = np.exp(y[0].astype(float))  # every state has the same future, so frames are independent
        expected = (np.log(x.sum(1)) - costs[0]).sum(), x / x.sum(1, keepdims=True)
        assert_keeps_promise(result, 0, expected, 5)
    assert len(scratch) == 1


@pytest.mark.parametrize(
    "budget",
    [
        pytest.param(None, marks=pytest.mark.release),
        pytest.param(2**34, marks=pytest.mark.large_memory),
    ],
)
def test_more_than_2_to_the_31_alphas(rng, budget):
    """A ring whose every state has the same two arcs, so that its posteriors are softmax(y)."""
    size, frames = 2**17, 1030
    states = np.arange(size)
    ring = np.column_stack([states, (states + 1) % size, np.ones(size), np.zeros(size)])
    loops = np.column_stack([states, states, np.full(size, 2), np.zeros(size)])
    den = cc.DenominatorGraph(cc.Fst.from_arcs(np.concatenate([ring, loops]), {0: 0}))
    y = outputs(rng, 16, frames, 2)
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(
            den, y, leaky_hmm_coefficient=0.1, num_threads=1, scratch_budget=budget
        )
    assert (profile.scratch_bytes > 2**33) if budget else (profile.scratch_bytes <= 500e6)
    for b, x in enumerate(np.exp(y.astype(float))):
        logprob = np.log(x.sum(1)).sum() + (frames + 1) * math.log(1.1)
        assert_keeps_promise(result, b, (logprob, x / x.sum(1, keepdims=True)), frames)
    cc.denominator_forward_backward(den, y[:1, :1])  # gives the scratch memory back
