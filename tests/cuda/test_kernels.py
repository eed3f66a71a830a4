"""What tests/core leaves out: the sizes at which the denominator takes another path."""

import numpy as np
import pytest

import chaincore as cc
from tests import graphs
from tests.core import test_large_graphs as large
from tests.cuda import gpus
from tests.graphs import outputs, to_den
from tests.outside import shared_path


@pytest.mark.usefixtures("on_gpu")
def test_large_graphs(rng):
    large.test_70000_states_and_pdfs(rng)
    large.test_a_hub_with_equal_terms_does_not_gather_rounding()
    large.test_a_graph_with_random_labels(rng)
    large.test_a_full_bigram_needs_the_same_memory_for_any_values(rng)


@pytest.mark.parametrize("name", ["pkwrap", "en-us", "wsj"])
@pytest.mark.parametrize(("leak", "redone"), [(0.1, 0), (1e-30, 2), (1e-200, 2)])
def test_production_graphs_equal_the_cpu(device, rng, name, leak, redone):
    den = cc.DenominatorGraph(shared_path(f"data/graphs/{name}.den.fst"))
    arguments = den, outputs(rng, 2, 12, den.num_pdfs), [12, 5]
    cpu = cc.denominator_forward_backward(*arguments, leaky_hmm_coefficient=leak)
    with cc.Profile() as profile:
        gpu = cc.denominator_forward_backward(*arguments, leaky_hmm_coefficient=leak, device=device)
    assert profile.redone_sequences == redone
    np.testing.assert_allclose(gpu.logprob, cpu.logprob, rtol=0, atol=1e-5)
    np.testing.assert_allclose(gpu.posteriors, cpu.posteriors, rtol=0, atol=1e-5)


@gpus.on_emulator
@pytest.mark.parametrize("states", [4000, 5400, 7800, 8200, 15800, 16400])
def test_each_array_leaves_64_kb_of_shared_memory_in_turn(rng, monkeypatch, states):
    gpus.make_default(gpus.attach("emulated-small", monkeypatch), monkeypatch)
    large.check(graphs.chain_like(rng, states, 50, fan_out=1), outputs(rng, 1, 3, 50))


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize(("frames", "redone"), [(1000, 0), (1500, 1)])
def test_rounding_does_not_gather_over_many_frames(rng, frames, redone):
    large.check(graphs.chain_like(rng, 200, 30), outputs(rng, 1, frames, 30), redone=redone)


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("budget", [None, 400_000])
def test_two_sequences_in_a_block_have_the_bits_of_one(rng, budget):
    """A batch with more than half as many sequences as the card has multiprocessors pairs them."""
    den, lengths = to_den(graphs.chain_like(rng, 90, 9)), rng.integers(1, 13, 99)
    y = outputs(rng, 99, 12, 9)
    together = cc.denominator_forward_backward(den, y, lengths, scratch_budget=budget)
    for b in range(0, 99, 14):
        alone = cc.denominator_forward_backward(den, y[b : b + 1], lengths[b : b + 1])
        assert alone.posteriors.tobytes() == together.posteriors[b].tobytes()
        assert alone.logprob[0] == together.logprob[b]


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("leak", [0.1, 1e-30, 1e-200])
def test_scratch_keeps_to_the_budget_and_changes_no_bit(rng, leak):
    den, y = to_den(graphs.chain_like(rng, 500, 9)), outputs(rng, 6, 50, 9)
    results, scratch = [], []
    for budget in (None, 200_000):
        with cc.Profile() as profile:
            keywords = {"leaky_hmm_coefficient": leak, "scratch_budget": budget}
            results.append(cc.denominator_forward_backward(den, y, **keywords).posteriors)
        scratch.append(profile.scratch_bytes)
    assert scratch[1] < 202_000 < scratch[0]
    alone = cc.denominator_forward_backward(den, y[4:5], leaky_hmm_coefficient=leak)
    assert results[0].tobytes() == results[1].tobytes()
    assert alone.posteriors.tobytes() == results[0][4].tobytes()
