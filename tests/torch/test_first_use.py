"""What the CUDA kernels do when the first use of a GPU fails. None is needed to see it."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

import chaincore as cc
from chaincore import _core
from chaincore.torch._cuda import _uploaded
from tests import graphs

OUT_OF_MEMORY = cc.DeviceError("CUDA could not allocate device memory: out of memory")


@pytest.fixture
def gpu(monkeypatch):
    """Bindings whose `Device` a test can make fail, and torch's `empty_cache`."""
    mocks = SimpleNamespace(Device=Mock(), DeviceDenominator=Mock(), empty_cache=Mock())
    monkeypatch.setattr(_core, "cuda", mocks)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "empty_cache", mocks.empty_cache)
    return mocks


def test_a_lack_of_memory_is_tried_again_with_torchs_cache_emptied(gpu):
    gpu.Device.side_effect = [OUT_OF_MEMORY, "a device"]
    assert _uploaded(graphs.to_den(graphs.D2)) is gpu.DeviceDenominator.return_value
    gpu.empty_cache.assert_called_once()


def test_a_disagreement_with_the_cpu_is_not_tried_again(gpu):
    gpu.Device.side_effect = [cc.DeviceError("the GPU disagrees with the CPU"), "a device"]
    with pytest.raises(cc.DeviceError, match="disagrees"):
        _uploaded(graphs.to_den(graphs.D2))
