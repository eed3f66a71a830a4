"""Choosing a GPU, its first use, and the commands."""

import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import chaincore as cc
from chaincore import _core
from chaincore._objective import gpus as _cuda
from chaincore.cli import _selftest, main
from tests.cuda import gpus
from tests.graphs import D2, to_den

DEMO = Path(cc.__file__).parent / "demo"
Y = np.zeros((1, 2, 2), np.float32)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:0 ", "CPU", "", None, 0])
def test_an_unknown_device_is_named(name):
    with pytest.raises(ValueError, match=f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}"):
        cc.denominator_forward_backward(to_den(D2), Y, device=name)


def test_a_build_without_cuda_says_what_to_do(monkeypatch):
    monkeypatch.setattr(_core, "cuda", None)
    assert not cc.build_info()["cuda"]
    with pytest.raises(RuntimeError, match=r"no CUDA back end.*CHAINCORE_CUDA=ON"):
        cc.denominator_forward_backward(to_den(D2), Y, device="cuda")


@pytest.mark.skipif(_core.cuda is None or gpus.has_real_one(), reason="needs CUDA but no GPU")
def test_a_machine_without_a_gpu_gets_an_error_and_no_fallback():
    assert cc.build_info()["cuda"]
    with pytest.raises(RuntimeError, match="could not find a GPU"):
        cc.denominator_forward_backward(to_den(D2), Y, device="cuda")


@pytest.mark.parametrize("name", ["cuda:99", "cpu"])
def test_selftest_gives_one_line_without_a_gpu(name):
    run = CliRunner().invoke(main, ["selftest", "--device", name])
    assert run.exit_code == 1
    assert run.output.startswith("chaincore: error: ")
    assert run.output.count("\n") == 1


@pytest.mark.usefixtures("device")
def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(RuntimeError, match="there is no cuda:99"):
        cc.denominator_forward_backward(to_den(D2), Y, device="cuda:99")


@gpus.on_emulator
def test_a_gpu_that_disagrees_with_the_cpu_is_never_used(monkeypatch):
    device = gpus.attach("emulated-faulty", monkeypatch)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"\(emulated faulty\) disagrees with the CPU"):
            cc.denominator_forward_backward(to_den(D2), Y, device=device)


def test_a_graph_is_uploaded_once_and_freed_with_it(device):
    den, index = to_den(D2), _cuda.gpu_index(device)
    copy = weakref.ref(_cuda.uploaded(den, index))
    cc.denominator_forward_backward(den, Y, device=device)
    assert _cuda.uploaded(den, index) is copy()
    del den
    gc.collect()
    assert copy() is None


@pytest.mark.parametrize("device", gpus.params_or_skip("emulated-small"), indirect=True)
def test_selftest_passes(device):
    run = CliRunner().invoke(main, ["selftest", "--device", device])
    assert run.exit_code == 0, run.output
    assert run.output.count("  ok\n") == len(_selftest._CASES)


@pytest.mark.parametrize("error", [1e-3, np.nan])
def test_selftest_notices_one_wrong_derivative(monkeypatch, error):
    def compute(*arguments, device, **keywords):
        result = on_cpu(*arguments, **keywords)
        result.deriv[0, 0, 0] += 0 if device == "cpu" else error
        return result

    on_cpu = cc.compute_chain_objf_and_deriv
    monkeypatch.setattr(cc, "compute_chain_objf_and_deriv", compute)
    assert _selftest._run(_selftest._Case("sound"), "cpu")
    assert not _selftest._run(_selftest._Case("wrong"), "cuda")


def test_compute_prob_prints_the_cpus_figure(device):
    def figure(where):
        files = [f"ark:{DEMO / 'output.ark'}", str(DEMO / "den.fst"), f"ark:{DEMO / 'egs.ark'}"]
        with cc.Profile() as profile:
            run = CliRunner().invoke(
                main, ["compute-prob", "--format=json", "--device", where, *files]
            )
        assert run.exit_code == 0, run.output
        assert any(profile.seconds.values()) == (where == "cpu")
        return json.loads(run.stdout)["outputs"]["output"]["total"]

    assert figure(device) == pytest.approx(figure("cpu"), abs=1e-6)
