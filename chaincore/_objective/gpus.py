"""GPUs, and the graphs that they hold."""

import re
import threading
from typing import Any
from weakref import WeakKeyDictionary

from chaincore import _core
from chaincore._errors import DeviceError
from chaincore._objective.denominator_graph import DenominatorGraph

_uploads: WeakKeyDictionary[DenominatorGraph, dict[int, Any]] = WeakKeyDictionary()
_upload_lock = threading.RLock()


def gpu_index(device: str) -> int | None:
    """0 for "cuda", N for "cuda:N", and None for "cpu"."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,4}))?", str(device))
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    return None if match[0] == "cpu" else int(match[1] or 0)


def bindings() -> Any:
    """The module that src/python/cuda.cc defines."""
    if _core.cuda is None:
        raise DeviceError(
            "this build of chaincore has no CUDA back end; reinstall it "
            "with CHAINCORE_CUDA=ON in the environment"
        )
    return _core.cuda


def uploaded(den: DenominatorGraph, index: int) -> Any:
    """The graph's copy on that GPU, which is made once and freed with the graph."""
    with _upload_lock:
        copies = _uploads.setdefault(den, {})
        if index not in copies:
            copies[index] = bindings().DeviceDenominator(den._compiled, bindings().Device(index))
        return copies[index]
