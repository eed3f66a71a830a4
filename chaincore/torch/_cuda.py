"""The operators on a GPU. They queue work on the current stream, and never wait for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from chaincore._errors import DeviceError
from chaincore._objective import Backend, DenominatorGraph, Sequences, bindings, uploaded
from chaincore.torch._kernels import register_kernels


class _StreamCall:
    """One call on the current device and its current stream, with torch's allocator.

    It also gives the stream's bindings the signatures and results that `Backend` asks for.
    """

    def __init__(self, nnet_output: Tensor) -> None:
        self.nnet_output = nnet_output

    @property
    def backend(self) -> Backend:
        cuda = bindings()
        device = _with_room(cuda.Device, torch.cuda.current_device())
        stream = torch.cuda.current_stream().cuda_stream
        return Backend(self, cuda.StreamCall(device, stream, self._allocate), _uploaded)

    def new_deriv(self, wanted: bool) -> Tensor | None:
        return self._new(self.nnet_output.shape, torch.float32) if wanted else None

    def as_tensor(self, array: Tensor | NDArray[Any] | None) -> Tensor:
        if array is None:
            return self._new((0,), torch.float32)
        if isinstance(array, Tensor):
            return array
        # Pinned, because a copy from pageable memory may wait for the GPU.
        return torch.from_numpy(array).pin_memory().to(self.nnet_output.device, non_blocking=True)

    def compute_chain_objf_and_deriv(self, *arguments: Any) -> dict[str, Any]:
        each = Sequences(*self._enqueue("chain_objective", len(Sequences._fields), *arguments))
        return {
            "terms": (each.like, each.l2_term, each.out_of_range_term),
            "num_logprob": each.num_logprob,
            "den_logprob": each.den_logprob,
            "status": each.status,
        }

    def denominator_forward_backward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        logprob, status = self._enqueue("denominator", 2, *arguments)
        return _copy(logprob), status

    def numerator_forward_backward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        logprob, status = self._enqueue("numerator", 2, *arguments)
        return _copy(logprob), status

    def _enqueue(self, name: str, fields: int, *arguments: Any) -> tuple[Tensor, ...]:
        """The GPU writes a C++ struct for each sequence: float64 fields, and last an int32 status.

        Returns views of the former, and a copy of the latter.
        """
        *inputs, execution = arguments
        records = self._new((len(self.nnet_output), fields), torch.float64)
        lent = [_lend(x) if isinstance(x, Tensor) else x for x in (*inputs, records)]
        getattr(execution, name)(*lent)
        return *records.unbind(1)[:-1], _copy(records.view(torch.int32)[:, -2])

    def _allocate(self, size: int) -> Any:
        return _lend(self._new((size,), torch.uint8))

    def _new(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return self.nnet_output.new_empty(shape, dtype=dtype)


@contextmanager
def _start_call(nnet_output: Tensor) -> Iterator[_StreamCall]:
    with torch.cuda.device(nnet_output.device):
        yield _StreamCall(nnet_output)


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


def _lend(tensor: Tensor) -> Any:
    return torch.utils.dlpack.to_dlpack(tensor.detach())  # type: ignore[attr-defined]


def _copy(column: Tensor) -> Tensor:
    return column.clone(memory_format=torch.contiguous_format)


KERNELS = register_kernels("cuda", _start_call)
