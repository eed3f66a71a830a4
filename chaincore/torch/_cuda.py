"""The operators on a GPU. They queue work on the current stream, and never wait for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from chaincore._errors import DeviceError
from chaincore._objective import RECORDS, DenominatorGraph, Result, bindings, uploaded
from chaincore.torch._kernels import TensorBackend, register_kernels

# The calls on a stream have shorter names than those that wait.
_NAMES = {
    "compute_chain_objf_and_deriv": "chain_objective",
    "denominator_forward_backward": "denominator",
    "numerator_forward_backward": "numerator",
}


class _StreamCall(TensorBackend):
    """One call on the current device and its current stream, with torch's allocator."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def new_floats(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self._device)

    def graph_of(self, den: DenominatorGraph) -> Any:
        return _uploaded(den)

    def run(self, name: str, *arguments: Any) -> Any:
        device = _with_room(bindings().Device, torch.cuda.current_device())
        stream = torch.cuda.current_stream().cuda_stream
        call = bindings().StreamCall(device, stream, lambda size: _lend(self._new_bytes(size)))
        return getattr(call, _NAMES.get(name, name))(*map(_lend, arguments))

    def score(self, kind: type[Result], batch: int, name: str, *arguments: Any) -> Result:
        records = self._new_bytes(batch, RECORDS[kind].itemsize)
        self.run(name, *arguments, records)
        fields: Any = RECORDS[kind].fields
        return kind(*(_column(records, *fields[field]) for field in kind._fields))

    def _new_bytes(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=torch.uint8, device=self._device)


@contextmanager
def _start_call(device: torch.device) -> Iterator[_StreamCall]:
    with torch.cuda.device(device):
        yield _StreamCall(device)


def _uploaded(den: DenominatorGraph) -> Any:
    return _with_room(uploaded, den, torch.cuda.current_device())


def _with_room(prepare: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `prepare`, and if the GPU is out of memory, empties torch's cache and tries again.

    The first use of a device or a graph allocates outside torch, whose cache may hold all there is.
    """
    try:
        return prepare(*arguments)
    except DeviceError as error:
        if "out of memory" not in str(error):  # CUDA's words
            raise
    torch.cuda.empty_cache()
    return prepare(*arguments)


def _lend(argument: Any) -> Any:
    if not isinstance(argument, Tensor):
        return argument
    return torch.utils.dlpack.to_dlpack(argument.detach())  # type: ignore[attr-defined]


def _column(records: Tensor, dtype: np.dtype[Any], offset: int) -> Tensor:
    """Copies one field of each record, since an operator's results may not share memory."""
    column = records.view(getattr(torch, dtype.name))[:, offset // dtype.itemsize]
    return column.clone(memory_format=torch.contiguous_format)


KERNELS = register_kernels("cuda", _start_call)
