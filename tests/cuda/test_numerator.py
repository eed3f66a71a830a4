"""The numerator in wide numbers: its rounding, its range, and each path that it can take."""

import math

import numpy as np
import pytest

import chaincore as cc
from bench import synthetic
from tests import graphs, reference
from tests.cuda import gpus
from tests.graphs import assert_keeps_promise, outputs, to_sup
from tests.reference import Graph

pytestmark = pytest.mark.usefixtures("on_gpu")
# The other emulated GPU has too little shared memory for any but the exact pass.
wide_only = pytest.mark.parametrize("device", gpus.params_or_skip("emulated-small"), indirect=True)


def assert_equals_cpu(sup, y, **keywords):
    gpu = cc.numerator_forward_backward(sup, y, **keywords)
    cpu = cc.numerator_forward_backward(sup, y, device="cpu")
    np.testing.assert_array_equal(gpu.status, cpu.status)
    np.testing.assert_allclose(gpu.logprob, cpu.logprob, rtol=1e-12, atol=1e-5 + 1e-7 * y.shape[1])
    np.testing.assert_allclose(gpu.posteriors, cpu.posteriors, rtol=0, atol=3e-6)
    return gpu


def layered(rng, widths, fan_in, pdfs):
    """A lattice with so many states after each frame, and random arcs into each."""
    ends = np.cumsum([0, 1, *widths])
    arcs = [
        (rng.integers(ends[t], ends[t + 1]), dst, rng.integers(1, pdfs + 1), rng.uniform(-1, 3))
        for t in range(len(widths))
        for dst in range(ends[t + 1], ends[t + 2])
        for _ in range(rng.integers(1, fan_in + 1))
    ]
    return Graph(arcs, {state: rng.uniform(0, 2) for state in range(1, ends[-1])})


@wide_only
@pytest.mark.parametrize("seed", range(2))
def test_level_paths_stay_level_under_steady_outputs(seed):
    """An error of one float32 digit on every frame would move these posteriors by 3e-4."""
    rng, frames = np.random.default_rng(seed), 20_000
    # These add up exactly, though neither the weights nor the emissions are float32 numbers.
    costs = rng.integers(-(2**22), 2**22, 2) / 2**18
    arcs = [(src, k, k, cost) for k, cost in enumerate(costs, 1) for src in (0, k)]
    y = np.tile(np.float32(costs + seed), (1, frames, 1))
    result = cc.numerator_forward_backward(to_sup([Graph(arcs, {1: 0, 2: 0})], [frames]), y)
    assert_keeps_promise(
        result, 0, (math.log(2) + seed * frames, np.full((frames, 2), 0.5)), frames
    )


@wide_only
def test_an_arc_below_the_last_digit_counts_on_every_frame():
    frames, small = 20_000, float(np.float32(17.6))
    arcs = [(0, 1, 1, 0), (1, 1, 1, 0), (0, 2, 2, 0), (2, 2, 2, 0), (2, 2, 2, small)]
    ratio = (1 + math.exp(-small)) ** (frames - 1)
    expected = math.log(1 + ratio), np.tile([1 / (1 + ratio), ratio / (1 + ratio)], (frames, 1))
    assert ratio / (1 + ratio) - 0.5 > 1e-4
    sup = to_sup([Graph(arcs, {1: 0, 2: 0})], [frames])
    result = cc.numerator_forward_backward(sup, np.zeros((1, frames, 2), np.float32))
    assert_keeps_promise(result, 0, expected, frames)


@wide_only
@pytest.mark.parametrize("size", [1e2, 1e4, 1e6, 3e6, 1e9])
def test_outputs_and_costs_on_either_side_of_the_exponents_range(rng, size):
    chain = graphs.linear(rng.integers(1, 6, 12), loops=True)
    batch = [chain, layered(rng, [3] * 30, 3, 5), graphs.linear([1, 2], size, loops=True)]
    y = outputs(rng, 3, 30, 5)
    for shifted in (y + size, y - size, y * size / 8):
        gpu = cc.numerator_forward_backward(to_sup(batch, [30] * 3), shifted)
        for b, graph in enumerate(batch):
            assert_keeps_promise(gpu, b, reference.numerator(graph, shifted[b]), 30)


@pytest.mark.parametrize("budget", [None, 1])
def test_graphs_with_more_states_than_threads_and_more_arcs_than_registers(rng, budget):
    batch = [graphs.chain_like(rng, 1100, 8), graphs.random_labels(rng, 9, 200, 8)]
    assert_equals_cpu(to_sup(batch, [19, 35]), outputs(rng, 2, 35, 8), scratch_budget=budget)


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")
def test_lattices_of_any_width_at_any_length(rng):
    narrow, broad = (
        layered(rng, [2, 5, 1, 7] * 15, 3, 9),
        layered(rng, [40, 1500, 3, 300, 9], 11, 9),
    )
    for graph, lengths in ((narrow, [60, 33, 0, 61]), (broad, [5, 2, 1, 6])):
        sup = to_sup([graph] * 4, lengths)
        status = assert_equals_cpu(sup, outputs(rng, 4, max(lengths), 9)).status
        assert (status[0], status[-1]) == (cc.Status.OK, cc.Status.NO_PATH)


@wide_only
@pytest.mark.parametrize("states", [3000, 4090, 4200])
def test_alphas_that_crowd_the_outputs_out_of_shared_memory(rng, states):
    assert_equals_cpu(to_sup([graphs.chain_like(rng, states, 300)], [9]), outputs(rng, 1, 9, 300))


def test_bits_depend_on_neither_the_batch_nor_the_budget(rng):
    batch = [
        graphs.linear(rng.integers(1, 9, 7), loops=True),
        layered(rng, [4] * 21, 6, 8),
        graphs.chain_like(rng, 400, 8),
        graphs.linear([1, 2], 1e9, loops=True),
    ]
    y = outputs(rng, 4, 21, 8)
    for budget in (None, 1):
        together = assert_equals_cpu(to_sup(batch, [21] * 4), y, scratch_budget=budget)
        for b, graph in enumerate(batch):
            alone = cc.numerator_forward_backward(to_sup([graph], [21]), y[b : b + 1])
            assert alone.posteriors.tobytes() == together.posteriors[b].tobytes()
            assert alone.logprob[0] == together.logprob[b]


def test_a_lattice_needs_memory_only_for_the_states_alive(rng):
    fst = synthetic.lattice_numerator(rng, 1000, 3000)
    with cc.Profile() as profile:
        cc.numerator_forward_backward(cc.Supervision([fst]), outputs(rng, 1, 1000, 3000))
    assert profile.scratch_bytes < 100 * fst.num_arcs


def test_a_long_lattice_equals_the_cpu(rng):
    fst = synthetic.lattice_numerator(rng, 1000, 20)
    assert_equals_cpu(cc.Supervision([fst]), outputs(rng, 1, 1000, 20))
