"""Ordinary input never reaches the pass in logs, which costs 25 to 200 times a scaled one."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import chaincore as cc
from tests import graphs, reference
from tests.graphs import assert_keeps_promise, from_fst, outputs, to_den


@pytest.fixture(params=cc.build_info()["available_isas"], autouse=True)
def cpu_isa(request, monkeypatch):
    """Only the CPU's profile has the seconds of each pass."""
    monkeypatch.setenv("CHAINCORE_ISA", request.param)


def scaled(den, y, redone, **keywords):
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(den, y, **keywords)
    assert (profile.seconds["exact_redo"], profile.redone_sequences) == (0, redone)
    return result


def test_sequences_on_either_side_of_1000_frames(rng):
    graph, lengths = graphs.chain_like(rng, 40, 30), [1001, 1000, 3, 1200]
    y = outputs(rng, 4, 1200, 30)
    result = scaled(to_den(graph), y, 2, lengths=lengths)
    for b, n in enumerate(lengths[:2]):
        assert_keeps_promise(result, b, reference.denominator(graph, y[b, :n], 1e-5), n)


@pytest.mark.parametrize("clamp_outputs", [True, False])
def test_one_logit_of_30_on_a_full_ctc_topology(rng, clamp_outputs):
    src, dst = np.divmod(np.arange(501**2), 501)
    arcs = np.column_stack([src, dst, dst + 1, np.zeros(len(src))])
    den = cc.DenominatorGraph(
        cc.Fst.from_arcs(arcs, dict.fromkeys(range(501), 0)), boundary="utterance"
    )
    y = outputs(rng, 1, 10, 501)
    y[0, 4, 17] = 30
    result = scaled(den, y, 0, leaky_hmm_coefficient=0, clamp_outputs=clamp_outputs)
    rows = y[0].astype(float)
    assert_keeps_promise(result, 0, (logsumexp(rows, 1).sum(), softmax(rows, 1)), 10)


def test_confident_tokens_in_an_order_that_the_lm_has_not_seen(rng):
    prepare = pytest.importorskip("chaincore.prepare", exc_type=ImportError)
    compiler = prepare.GraphCompiler.estimate(
        rng.integers(1, 21, (60, 12)).tolist(), topology="ctc", order=4
    )
    y = graphs.confident_outputs(rng, 1, 120, 21, peak=15) - 15
    graph = from_fst(compiler.denominator_fst)
    result = scaled(to_den(graph, "utterance"), y, 1, leaky_hmm_coefficient=0)
    assert_keeps_promise(result, 0, reference.denominator(graph, y[0], 0, "utterance"), 120)


def test_what_float64_cannot_hold_is_done_in_logs():
    loops = [(0, 1, 1, 0), (0, 2, 2, 0), (1, 1, 1, 0), (2, 2, 2, 0)]
    y = np.float32([[[30, -30]] * 15 + [[-30, 30]] * 30])
    den = to_den(reference.Graph(loops, {1: 0, 2: 0}), "utterance")
    with cc.Profile() as profile:
        result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=0)
    assert profile.seconds["exact_redo"] > 0
    assert_keeps_promise(result, 0, (450, [[0, 1]] * 45), 45)
