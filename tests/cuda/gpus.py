"""The GPUs that tests can run on: a real one, and those of the emulator in shim/.

The emulator is used if CHAINCORE_EMULATOR names the folder of its module, which .ci/cuda builds.
"""

import importlib
import os
import sys
from functools import cache

import pytest

import chaincore as cc
from chaincore import _core

# As in shim/emulator.h.
EMULATED = {"emulated-large": 0, "emulated-small": 1, "emulated-bare": 2, "emulated-faulty": 3}


@cache
def emulator():
    folder = os.environ.get("CHAINCORE_EMULATOR")
    if not folder:
        return None
    sys.path.append(folder)
    return importlib.import_module("emulated_gpu")


def has_real_one():
    return _core.cuda is not None and _core.cuda.Device.count() > 0


def params(*emulated):
    """Those at hand. By default one emulated GPU keeps arrays in shared memory, and one cannot."""
    names = (emulated or ("emulated-large", "emulated-bare")) if emulator() else ()
    real = [pytest.param("gpu", marks=pytest.mark.gpu)] if has_real_one() else []
    return real + [pytest.param(name, marks=pytest.mark.emulated) for name in names]


def params_or_skip(*emulated):
    skip = pytest.mark.skip(reason="needs a GPU, or .ci/cuda's emulator")
    return params(*emulated) or [pytest.param(None, marks=skip)]


def attach(name, monkeypatch):
    """Returns the `device` argument that now means this GPU."""
    if name == "gpu":
        return "cuda:0"
    monkeypatch.setattr(_core, "cuda", emulator())
    return f"cuda:{EMULATED[name]}"


def make_default(device, monkeypatch):
    for function in (
        cc.compute_chain_objf_and_deriv,
        cc.denominator_forward_backward,
        cc.numerator_forward_backward,
    ):
        monkeypatch.setitem(function.__kwdefaults__, "device", device)


def on_emulator(test):
    skip = pytest.mark.skipif(not emulator(), reason="needs .ci/cuda's emulator")
    return pytest.mark.emulated(skip(test))


def assert_never_waits(step, torch_device):
    """Once it has run, `step()` must return while the GPU is still busy."""
    import torch

    step()
    if torch_device == "cpu":
        waits = emulator().count_waits()
        assert waits > 0
        step()
        assert emulator().count_waits() == waits
        return
    for _ in range(2):  # the first round fills the caches of page-locked memory
        torch.cuda.synchronize()
        torch.cuda._sleep(1_000_000_000)
        awake = torch.cuda.current_stream().record_event()
        step()
    assert not awake.query()
