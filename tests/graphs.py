"""Small graphs and outputs for the tests."""

import math

import numpy as np

import chaincore as cc
from tests.reference import Graph

# One state with two self-loops: its posteriors are softmax(y).
D2 = Graph([(0, 0, 1, math.log(2)), (0, 0, 2, math.log(2))], {0: 0.0})


def to_fst(graph):
    return cc.Fst.from_arcs(graph.arcs, graph.finals, start=graph.start)


def from_fst(fst):
    return Graph(fst.arcs.tolist(), fst.finals, fst.start)


def to_den(graph, boundary="chunk"):
    return cc.DenominatorGraph(to_fst(graph), boundary=boundary)


def to_sup(graphs, lengths=None, **keywords):
    return cc.Supervision([to_fst(graph) for graph in graphs], lengths, **keywords)


def linear(labels, cost=5.0, loops=False):
    arcs = [(i, i + 1, label, cost) for i, label in enumerate(labels)]
    arcs += [(i + 1, i + 1, label, cost) for i, label in enumerate(labels) if loops]
    return Graph(arcs, {len(labels): 0.0})


def random_labels(rng, states, arcs, pdfs):
    """No structure at all: dead ends, parallel arcs and unreachable states may occur."""
    start = int(rng.integers(states))
    sources = [start, start, *rng.integers(states, size=arcs - 2)]
    destinations = [start, *rng.integers(states, size=arcs - 1)]
    labels, costs = rng.integers(1, pdfs + 1, arcs), rng.uniform(-0.5, 3, arcs)
    finals = {s: rng.uniform(0, 2) for s in range(states) if rng.random() < 0.6 or s == states - 1}
    return Graph(list(zip(sources, destinations, labels, costs, strict=True)), finals, start)


def chain_like(rng, states, pdfs, fan_out=4):
    """One pdf into each state and one on its self-loop, and a few arcs that break the rule."""
    enter, loop = rng.integers(1, pdfs + 1, (2, states))
    sources = np.repeat(np.arange(states), fan_out)
    destinations = rng.integers(states, size=len(sources))
    destinations[::fan_out] = np.roll(np.arange(states), -1)
    labels = np.where(rng.random(len(sources)) < 0.03, loop[sources], enter[destinations])
    arcs = list(zip(sources, destinations, labels, rng.uniform(1, 4, len(sources)), strict=True))
    arcs += [(s, s, loop[s], 0.7) for s in range(states)]
    return Graph(arcs, {s: rng.uniform(1, 3) for s in range(0, states, 3)})


def backoff_bigram(rng, tokens, pairs):
    """CTC over an interpolated bigram with Zipf's law. The blank has the pdf 0."""
    unigram = 1 / np.arange(1, tokens + 1)
    unigram /= unigram.sum()
    drawn = rng.choice(tokens, (4 * pairs, 2), p=unigram) @ [tokens, 1]
    before, after = np.divmod(rng.permutation(np.unique(drawn))[:pairs], tokens)
    kept = rng.uniform(0.1, 1, len(before))
    totals = np.bincount(before, kept, tokens)
    backoff = np.where(totals > 0, rng.uniform(0.1, 0.6, tokens), 1)
    kept *= (1 - backoff[before]) / totals[before]
    repeat = backoff * unigram + np.bincount(before, kept * (before == after), tokens)

    h = np.arange(tokens)
    after_blank, on_token, hub = h, tokens + h, 2 * tokens
    kinds = [
        (on_token, on_token, h + 2, 1 - repeat),
        (on_token, after_blank, 0, 1),
        (after_blank, after_blank, 1, 1),
        (before, tokens + after, after + 2, kept),
        (after_blank, hub, 0, backoff),
        (hub, on_token, h + 2, unigram),
    ]
    arcs = np.concatenate([np.column_stack(np.broadcast_arrays(*kind)) for kind in kinds])
    arcs[:, 3] = -np.log(arcs[:, 3])
    return Graph(arcs, dict.fromkeys(range(tokens), 0.0))


def spoken_tokens(rng, batch, frames, pdfs):
    """Log-probabilities as a trained CTC model's: a token on one frame in four, or the blank."""
    logits = outputs(rng, batch, frames, pdfs, scale=3)
    shape = batch, frames, 1
    peaks = rng.integers(pdfs, size=shape) * (rng.random(shape) < 0.25)
    np.put_along_axis(logits, peaks, rng.uniform(12, 35, shape), axis=2)
    return logits - np.log(np.exp(logits).sum(2, keepdims=True))


def outputs(rng, *shape, scale=2.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def confident_outputs(rng, batch, frames, pdfs, peak=30.0):
    y = np.full((batch, frames, pdfs), -peak, np.float32)
    np.put_along_axis(y, rng.integers(pdfs, size=(batch, frames, 1)), peak, axis=2)
    return y


def assert_keeps_promise(result, b, expected, frames):
    """What `Status.OK` promises of sequence b, given the exact (logprob, posteriors)."""
    logprob, posteriors = expected
    if logprob == -np.inf:
        assert (result.status[b], result.logprob[b]) == (cc.Status.NO_PATH, -np.inf)
    else:
        assert result.status[b] == cc.Status.OK
        assert abs(result.logprob[b] - logprob) <= 1e-4 + 1e-6 * frames
    if result.posteriors is not None:
        np.testing.assert_allclose(result.posteriors[b, :frames], posteriors, rtol=0, atol=1e-4)
        assert (result.posteriors[b] >= 0).all()
        assert not result.posteriors[b, frames:].any()
