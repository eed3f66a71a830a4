"""The operators on a CPU. Tensors and the core's arrays share their memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chaincore._arrays import Floats
from chaincore._objective import Backend, Batch, backend_for
from chaincore.torch import _operators
from chaincore.torch._kernels import register_kernels


class _HostCall:
    def __init__(self, backend: Backend, nnet_output: Tensor) -> None:
        if nnet_output.stride(2) != 1:  # the core reads whole rows, and torch transposes faster
            nnet_output = nnet_output.contiguous()
        self._batch = Batch(nnet_output.float().numpy(force=True), None)
        self.backend, self.nnet_output = backend, self._batch.values

    def new_deriv(self, wanted: bool) -> Floats | None:
        return self._batch.new_deriv(wanted)[0]

    def as_tensor(self, array: NDArray[Any] | None) -> Tensor:
        return torch.from_numpy(np.empty(0, np.float32) if array is None else array)


@contextmanager
def _start_call(nnet_output: Tensor) -> Iterator[_HostCall]:
    with backend_for("cpu", torch.get_num_threads(), None) as backend:
        yield _HostCall(backend, nnet_output)


def _xent_objective(xent_output: Tensor, _: Tensor | None, xent_deriv: Tensor) -> Tensor:
    """Sums the products without a temporary array.

    A posterior of 0 times an infinity or a NaN must count as 0, so frames whose sum is not finite
    are computed again with a mask.
    """
    xent_output = xent_output.float()
    # In NumPy, since autocast and the matmul precision would round torch's products.
    products = np.einsum("btp,btp->bt", xent_output.numpy(force=True), xent_deriv.numpy(force=True))
    by_frame = torch.from_numpy(products).double()
    odd = ~by_frame.isfinite()
    by_frame[odd] = _operators.xent_objective(
        xent_output[odd].unsqueeze(1), None, xent_deriv[odd].unsqueeze(1)
    )
    return by_frame.sum(1)


register_kernels("cpu", _start_call)
torch.library.register_kernel("chaincore::xent_objective", "cpu", _xent_objective)
