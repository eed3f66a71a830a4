"""Threads, scratch memory and signals: none may change a result."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import chaincore as cc
from tests import graphs
from tests.graphs import linear, outputs, to_den, to_sup
from tests.outside import ROOT


def make_case(batch=37, frames=30):
    rng = np.random.default_rng(0)
    opts = cc.ChainOptions(l2_regularize=0.01, leaky_hmm_coefficient=0.1, boost=0.1)
    numerators = [linear(rng.integers(1, 40, 3), loops=True) for _ in range(batch)]
    sup = to_sup(numerators, rng.integers(3, frames + 1, batch))
    return (
        opts,
        to_den(graphs.chain_like(rng, 300, 40)),
        sup,
        outputs(rng, batch, frames, 43, scale=9),
    )


def bits(case, **keywords):
    r = cc.compute_chain_objf_and_deriv(*case, xent_deriv=True, **keywords)
    totals = r.tot_like, r.tot_l2_term, r.tot_out_of_range_term
    return totals, r.den_logprob.tobytes(), r.deriv.tobytes(), r.xent_deriv.tobytes()


@pytest.mark.usefixtures("isa")
def test_bits_depend_on_neither_threads_nor_budget():
    case = make_case()
    expected = bits(case, num_threads=1)
    for threads in (2, 5, 16, 64):
        assert bits(case, num_threads=threads) == expected
    for budget in (1, 100_000, 400_000):
        assert bits(case, num_threads=1, scratch_budget=budget) == expected


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("leak", [0.1, 1e-30])
@pytest.mark.parametrize("clamp_outputs", [True, False])
@pytest.mark.parametrize("batch", [1, 3, 16])
def test_two_threads_that_cross_in_a_tile_change_no_bit(batch, clamp_outputs, leak):
    _, *others = make_case(batch, frames=41)
    case = cc.ChainOptions(leaky_hmm_coefficient=leak, clamp_outputs=clamp_outputs), *others
    expected = bits(case, num_threads=1)
    for budget in (None, 1, 600_000):
        assert bits(case, num_threads=2, scratch_budget=budget) == expected


def test_a_crossed_tile_keeps_to_the_budget(rng):
    den, y = to_den(graphs.chain_like(rng, 300, 8)), outputs(rng, 16, 400, 8)
    assert scratch_bytes(den, y, num_threads=2) > 400 * 300 * 16 * 4
    assert scratch_bytes(den, y, num_threads=2, scratch_budget=1_000_000) <= 1_000_000


def test_threads_that_cannot_start_are_left_out():
    script = """
import numpy as np, resource, chaincore as cc
den = cc.DenominatorGraph(cc.Fst.from_arcs([(0, 0, 1, 0.7), (0, 0, 2, 0.7)], {0: 0}))
y = np.random.default_rng(0).standard_normal((64, 20, 2), np.float32)
alone = cc.denominator_forward_backward(den, y, num_threads=1).posteriors.copy()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000, resource.RLIM_INFINITY))
for _ in range(3):
    assert (cc.denominator_forward_backward(den, y, num_threads=64).posteriors == alone).all()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_python_threads_share_a_graph():
    case = make_case()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: bits(case), range(32))) == {bits(case)}


def scratch_bytes(den, y, **keywords):
    def call():
        with cc.Profile() as profile:
            cc.denominator_forward_backward(den, y, **{"num_threads": 1, **keywords})
        return profile.scratch_bytes

    with ThreadPoolExecutor(1) as new_thread:  # which has no scratch memory yet
        return new_thread.submit(call).result()


def test_scratch_follows_neither_the_batch_nor_the_frames_past_the_budget(rng):
    den, y = to_den(graphs.chain_like(rng, 300, 8)), outputs(rng, 160, 400, 8)
    frame = 300 * 16 * 4
    assert scratch_bytes(den, y[:16, :40]) == scratch_bytes(den, y[:, :40]) > 40 * frame
    assert scratch_bytes(den, y[:16], posteriors=False) < 4 * frame
    assert scratch_bytes(den, y[:16], scratch_budget=300_000) <= 300_000


def test_a_recycled_result_never_overwrites_a_live_one(rng):
    den, y = to_den(graphs.D2), outputs(rng, 2, 300, 1000)
    row = cc.denominator_forward_backward(den, y).posteriors[1, 7]
    before = row.copy()
    addresses = {cc.denominator_forward_backward(den, -y).posteriors.ctypes.data for _ in range(5)}
    np.testing.assert_array_equal(row, before)
    assert len(addresses) == 1


def bits_on_two_threads(case):
    return bits(case, num_threads=2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_process_uses_threads_after_its_parent(method):
    case = make_case()
    expected = bits_on_two_threads(case)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(bits_on_two_threads, [case]).get(timeout=120) == expected
    assert bits_on_two_threads(case) == expected


@pytest.mark.parametrize("lengths", [[10**7], [10**7, 10**7], [10**7, 1], [1, 10**7]])
def test_ctrl_c_stops_a_call_of_many_minutes(lengths):
    script = f"""
import numpy as np, threading, os, signal, chaincore as cc
src, dst = np.divmod(np.arange(250_000), 500)
arcs = np.column_stack([src, dst, np.full(len(src), 1), np.full(len(src), 6)])
den = cc.DenominatorGraph(cc.Fst.from_arcs(arcs, {{}}))
y = np.zeros(({len(lengths)}, 10**7, 1), np.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
cc.denominator_forward_backward(den, y, {lengths}, posteriors=False, num_threads=2)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT
    assert b"in denominator_forward_backward" in done.stderr


def test_ctrl_c_stops_both_halves_of_a_tile():
    script = """
import numpy as np, threading, os, signal, chaincore as cc
from bench.synthetic import ctc_bigram
den = cc.DenominatorGraph(ctc_bigram())
y = np.broadcast_to(np.zeros(501, np.float32), (1, 10**6, 501))
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
cc.denominator_forward_backward(den, y, num_threads=2)
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT


def test_python_exits_while_a_daemon_thread_is_in_a_call():
    script = """
import numpy as np, threading, time, chaincore as cc
den = cc.DenominatorGraph(cc.Fst.from_arcs([(0, 0, 1, 0.7), (0, 0, 2, 0.7)], {0: 0}))
def work(y=np.zeros((4, 2000, 2), np.float32)):
    while True:
        cc.denominator_forward_backward(den, y, num_threads=1)
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_denormals_work_again_after_a_call():
    bits(make_case(), num_threads=1)
    assert (np.float32(1e-38) / np.float32(16)).view(np.uint32) > 0


def test_the_profile_has_each_phase():
    case = make_case()
    with cc.Profile() as profile:
        bits(case)
    seconds = profile.seconds
    bits(case)
    assert profile.seconds == seconds
    assert seconds.pop("exact_redo") == 0
    assert set(seconds) == {"emissions", "forward", "backward", "output", "numerator"}
    assert min(seconds.values()) > 0


def test_the_instruction_set_can_be_chosen(monkeypatch):
    monkeypatch.delenv("CHAINCORE_ISA", raising=False)
    available, case = cc.build_info()["available_isas"], make_case()
    assert cc.build_info()["isa"] == available[0]
    results = set()
    for name in available:
        monkeypatch.setenv("CHAINCORE_ISA", name)
        assert cc.build_info()["isa"] == name
        results.add(bits(case))
    assert len(results) == len(available)  # each really ran: they sum and round differently
    monkeypatch.setenv("CHAINCORE_ISA", "mmx")
    with pytest.raises(ValueError, match=r"'mmx' .* portable"):
        bits(case)


@pytest.mark.parametrize(
    "keywords",
    [
        {"num_threads": 0},
        {"num_threads": 1.5},
        {"num_threads": 10**6},
        {"num_threads": 2**40},
        {"scratch_budget": -1},
        {"scratch_budget": 2**64},
    ],
)
def test_bad_settings_are_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        bits(make_case(batch=1), **keywords)


def test_a_leak_that_is_no_number_is_named():
    _, den, _, y = make_case(batch=1)
    with pytest.raises(TypeError, match="leaky_hmm_coefficient must be a number, not None"):
        cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=None)


def test_sources_without_their_core_explain_themselves(tmp_path):
    (tmp_path / "chaincore").mkdir()
    (tmp_path / "chaincore" / "__init__.py").symlink_to(cc.__file__)
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    command = [sys.executable, "-S", "-c", "import chaincore"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "without their compiled core" in done.stderr
