"""The best path against a plain Viterbi: under every budget, with a beam, and at length."""

import numpy as np
import pytest

import chaincore as cc
from chaincore._objective.alignment import best_paths
from tests.graphs import chain_like, linear, outputs, random_labels, to_sup
from tests.reference import Graph

PDFS = 12
BUDGETS = [1, 3_000, 40_000, 300_000, None]


@pytest.fixture(params=cc.build_info()["available_isas"], autouse=True)
def cpu_isa(request, monkeypatch):
    monkeypatch.setenv("CHAINCORE_ISA", request.param)


def viterbi(graph, y):
    """(score, arcs), with every frame's scores kept."""
    rows = [graph.log_start_state()]
    for frame in y.astype(np.float64):
        rows.append(np.full(graph.size, -np.inf))
        np.maximum.at(
            rows[-1], graph.dst, rows[-2][graph.src] + frame[graph.pdf] + graph.log_weight
        )
    ends = rows[-1] + graph.log_final
    state, arcs = ends.argmax(), []
    for row, frame in zip(rows[-2::-1], y[::-1].astype(np.float64), strict=True):
        scores = row[graph.src] + frame[graph.pdf] + graph.log_weight
        arcs.append(np.where(graph.dst == state, scores, -np.inf).argmax())
        state = graph.src[arcs[-1]]
    return ends.max(), arcs[::-1]


def score_of(graph, y, arcs):
    """Also checks that the arcs are a path."""
    assert graph.src[arcs].tolist() == [graph.start, *graph.dst[arcs[:-1]]]
    along = y[np.arange(len(y)), graph.pdf[arcs]] + graph.log_weight[arcs]
    return along.sum() + graph.log_final[graph.dst[arcs[-1]]]


def ctc(tokens):
    pdfs = [0, *(pdf for token in tokens for pdf in (token, 0))]
    arcs = [(j - k, j, pdf + 1, 0) for j, pdf in enumerate(pdfs) for k in (0, 1) if j >= k]
    arcs += [(j - 2, j, pdfs[j] + 1, 0) for j in range(3, len(pdfs), 2) if pdfs[j] != pdfs[j - 2]]
    return Graph(arcs, {len(pdfs) - 2: 0, len(pdfs) - 1: 0})


def branching(rng, states):
    """As words with several pronunciations, with weights of both signs, in shuffled numbers."""
    name = rng.permutation(states)
    pairs = [(i, i) for i in range(1, states)] + [(i, i + 1) for i in range(states - 1)]
    pairs += [(i, min(i + rng.integers(1, 12), states - 1)) for i in rng.integers(states, size=99)]
    arcs = [(name[i], name[j], rng.integers(1, PDFS + 1), rng.uniform(-1, 3)) for i, j in pairs]
    return Graph(arcs, {name[-1]: -2.0, name[-5]: 1.0}, name[0])


def spoken(rng, tokens, frames, errors=0.05):
    """Peaked outputs for the tokens, some of them misheard."""
    heard = np.where(rng.random(len(tokens)) < errors, rng.integers(PDFS, size=len(tokens)), tokens)
    path = np.zeros(frames, int)
    path[np.sort(rng.choice(frames, len(tokens), replace=False))] = heard
    y = outputs(rng, frames, PDFS, scale=1) - 10
    y[np.arange(frames), path] += 10
    return y


def random_case(seed):
    rng = np.random.default_rng(seed)
    frames, states = int(rng.integers(1, 400)), int(rng.integers(6, 300))
    tokens = rng.integers(1, PDFS, frames // 3 + 1)
    y = outputs(rng, frames, PDFS, scale=rng.choice([0.1, 2, 30]))
    match seed % 5:
        case 0:
            return random_labels(rng, states, 3 * states, PDFS), y
        case 1:
            return chain_like(rng, states, PDFS), y
        case 2:
            return branching(rng, states), y
        case 3:
            return ctc(tokens), y
    return ctc(tokens), spoken(rng, tokens, frames)


@pytest.mark.parametrize("seed", range(40))
def test_the_path_is_viterbis_under_every_budget(seed):
    graph, y = random_case(seed)
    logprob, arcs = viterbi(graph, y)
    sup = to_sup([graph])
    for budget in BUDGETS:
        if logprob == -np.inf:
            with pytest.warns(cc.ChainWarning, match="NO_PATH"):
                assert (cc.align(sup, y[None], scratch_budget=budget).pdfs == -1).all()
        else:
            result = cc.align(sup, y[None], scratch_budget=budget)
            assert result.logprob[0] == pytest.approx(logprob, rel=1e-12)
            assert result.pdfs[0].tolist() == graph.pdf[arcs].tolist()


@pytest.mark.parametrize("seed", range(15))
def test_a_beam_gives_a_true_path_that_no_budget_changes(seed):
    graph, y = random_case(seed)
    sup, (best, _) = to_sup([graph]), viterbi(graph, y)
    as_stored = Graph(sup_arcs(sup), graph.finals, graph.start)
    for beam in (1e-9, 3, 1e6):
        first, *others = (best_paths(sup, y[None], beam=beam, scratch_budget=b) for b in BUDGETS)
        assert all(np.array_equal(first.arcs, other.arcs) for other in others)
        assert (first.status[0] == cc.Status.OK) == (best > -np.inf)
        if best > -np.inf:
            assert first.logprob[0] == pytest.approx(score_of(as_stored, y, first.arcs[0]))
    assert first.logprob[0] == pytest.approx(best, rel=1e-12)


def sup_arcs(sup):
    arrays = sup._arrays(1)
    return list(
        zip(arrays.sources, arrays.destinations, arrays.pdfs + 1, arrays.costs, strict=True)
    )


@pytest.mark.parametrize("beam", [None, 1e6])
@pytest.mark.parametrize("seed", range(5))
def test_minus_infinity_is_a_probability_of_0(seed, beam):
    graph, y = random_case(seed)
    best, arcs = viterbi(graph, y)
    is_masked = np.random.default_rng(seed).random(y.shape) < 0.5
    is_masked[np.arange(len(y)), graph.pdf[arcs]] = False
    result = cc.align(to_sup([graph]), np.where(is_masked, -np.inf, y)[None], beam=beam)
    assert result.logprob[0] == pytest.approx(best, rel=1e-12)
    assert result.pdfs[0].tolist() == graph.pdf[arcs].tolist()


def test_a_beam_drops_a_path_that_starts_badly():
    two_ways = Graph([(0, 1, 1, 0), (1, 1, 1, 0), (0, 2, 2, 0), (2, 2, 2, 0)], {1: 0, 2: 0})
    y = np.array([[[0, -5], [-9, 0]]], np.float32)
    assert cc.align(to_sup([two_ways]), y, beam=4).pdfs.tolist() == [[0, 0]]
    assert cc.align(to_sup([two_ways]), y, beam=6).pdfs.tolist() == [[1, 1]]


def test_a_beam_that_loses_every_path_widens_itself():
    # The way that looks better ends a frame too soon.
    arcs = [(0, 1, 1, 0), (1, 2, 1, 0), (0, 3, 2, 0), (3, 4, 2, 0), (4, 5, 2, 0)]
    y = np.array([[[0, -500]] * 3], np.float32)
    result = cc.align(to_sup([Graph(arcs, {2: 0, 5: 0})]), y, beam=1)
    assert (result.pdfs.tolist(), result.logprob[0]) == ([[1, 1, 1]], -1500)


@pytest.mark.parametrize("offset", [0, 1e7, -1e30])
def test_the_bound_keeps_paths_that_tie(offset):
    graph = ctc(np.arange(100) % 5 + 1)
    y = np.full((1, 333, PDFS), offset + 0.1, np.float32)
    results = [cc.align(to_sup([graph]), y, scratch_budget=budget) for budget in BUDGETS]
    assert results[0].logprob[0] == pytest.approx(333 * float(y[0, 0, 0]))
    assert all(np.array_equal(results[0].pdfs, other.pdfs) for other in results)


def test_speech_that_the_transcript_lacks_does_not_mislead_the_exact_search(rng):
    tokens = rng.integers(1, PDFS, 300)
    y = spoken(rng, np.insert(tokens, 50, rng.integers(1, PDFS, 150)), 1200)
    logprob, arcs = viterbi(ctc(tokens), y)
    result = cc.align(to_sup([ctc(tokens)]), y[None])
    assert result.logprob[0] == pytest.approx(logprob, rel=1e-12)
    assert result.pdfs[0].tolist() == ctc(tokens).pdf[arcs].tolist()


def test_a_long_recording_stays_within_the_budget(rng):
    tokens = rng.integers(1, PDFS, 3000)
    sup, y = to_sup([ctc(tokens)]), spoken(rng, tokens, 12_000)[None]
    with cc.Profile() as profile:
        small = cc.align(sup, y, scratch_budget=1_000_000, num_threads=1)
    assert 0 < profile.scratch_bytes <= 1_000_000
    assert np.array_equal(small.pdfs, cc.align(sup, y).pdfs)


def test_the_extra_column_is_read_as_the_last(rng):
    sup, y = (
        to_sup([branching(rng, 200), branching(rng, 30)], [250, 90]),
        outputs(rng, 2, 250, PDFS),
    )
    whole, joined = best_paths(sup, y), best_paths(sup, y[..., :-1], extra_column=y[..., -1])
    assert np.array_equal(whole.arcs, joined.arcs)
    assert np.array_equal(whole.logprob, joined.logprob)


@pytest.mark.parametrize("beam", [0, -1, np.nan])
def test_a_beam_must_be_positive(beam):
    with pytest.raises(ValueError, match="beam must be above 0"):
        cc.align(to_sup([linear([1])]), np.zeros((1, 1, 1), np.float32), beam=beam)
