import contextlib
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from tests.cuda import gpus


@pytest.fixture(params=gpus.params_or_skip())
def device(request, monkeypatch):
    """The `device` argument of the NumPy API."""
    return gpus.attach(request.param, monkeypatch)


@pytest.fixture
def on_gpu(device, monkeypatch):
    gpus.make_default(device, monkeypatch)


@pytest.fixture(params=gpus.params_or_skip("emulated-large"))
def torch_device(request, monkeypatch):
    """Where tensors reach the operators' CUDA kernels. For the emulator, that is the CPU."""
    torch = pytest.importorskip("torch")
    from chaincore.torch._cuda import KERNELS

    if request.param == "gpu":
        if not torch.cuda.is_available():
            pytest.skip("this build of torch has no CUDA")
        yield "cuda:0"
        return
    gpus.attach(request.param, monkeypatch)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0))
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    with torch.library._scoped_library("chaincore", "IMPL") as library:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of overriding a kernel
            for name, kernel in KERNELS.items():
                library.impl(name, kernel, "CPU", allow_override=True)
        yield "cpu"


@pytest.fixture
def rng():
    return np.random.default_rng(0)
