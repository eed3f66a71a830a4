"""The operators on a CPU. Tensors and the core's arrays share their memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from chaincore._objective import Backend, DenominatorGraph, Result, backend_for, recycled_empty
from chaincore.torch import _operators
from chaincore.torch._kernels import TensorBackend, register_kernels


class _HostCall(TensorBackend):
    def __init__(self, core: Backend) -> None:
        self._core = core

    def readable(self, nnet_output: Tensor) -> Tensor:
        return (nnet_output if nnet_output.stride(2) == 1 else nnet_output.contiguous()).float()

    def new_floats(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.from_numpy(recycled_empty(shape))

    def graph_of(self, den: DenominatorGraph) -> Any:
        return self._core.graph_of(den)

    def run(self, name: str, *arguments: Any) -> Any:
        return self._core.run(name, *map(_lend, arguments))

    def score(self, kind: type[Result], batch: int, name: str, *arguments: Any) -> Result:
        arrays = self._core.score(kind, batch, name, *map(_lend, arguments))
        return kind(*map(torch.from_numpy, arrays))


@contextmanager
def _start_call(_: torch.device) -> Iterator[_HostCall]:
    with backend_for("cpu", torch.get_num_threads(), None) as core:
        yield _HostCall(core)


def _lend(argument: Any) -> Any:
    return argument.numpy(force=True) if isinstance(argument, Tensor) else argument


def _xent_objective(xent_output: Tensor, _: Tensor | None, xent_deriv: Tensor) -> Tensor:
    """Sums the products without a temporary array.

    A posterior of 0 times an infinity or a NaN must count as 0, so frames whose sum is not finite
    are computed again with a mask.
    """
    xent_output = xent_output.float()
    # In NumPy, since autocast and the matmul precision would round torch's products.
    products = np.einsum("btp,btp->bt", _lend(xent_output), _lend(xent_deriv))
    by_frame = torch.from_numpy(products).double()
    odd = ~by_frame.isfinite()
    by_frame[odd] = _operators.xent_objective(
        xent_output[odd].unsqueeze(1), None, xent_deriv[odd].unsqueeze(1)
    )
    return by_frame.sum(1)


register_kernels("cpu", _start_call)
torch.library.register_kernel("chaincore::xent_objective", "cpu", _xent_objective)
