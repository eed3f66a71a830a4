"""The kernels of the three operators that call the core, written once for every device."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from chaincore._objective import Backend, chain_objective, numerator
from chaincore.torch._handles import find_denominator, find_options, find_supervision
from chaincore.torch._operators import Terms


class Call(Protocol):
    """One call on one device, and the arrays that its backend takes and gives."""

    nnet_output: Any

    @property
    def backend(self) -> Backend: ...

    def new_deriv(self, wanted: bool) -> Any:
        """Returns an array shaped as the output, or None if it is not wanted."""

    def as_tensor(self, array: Any) -> Tensor:
        """Converts an array to a tensor on the output's device, and None to an empty one."""


StartCall = Callable[[Tensor], AbstractContextManager[Call]]
Kernel = Callable[..., tuple[Tensor, ...]]


def register_kernels(device_type: str, start_call: StartCall) -> dict[str, Kernel]:
    """Registers the kernels for a device, and returns them by their operators' names."""
    kernels: dict[str, Kernel] = {
        "chain_objective": partial(_chain_objective, start_call),
        "numerator": partial(_numerator, start_call),
        "denominator": partial(_denominator, start_call),
    }
    for name, kernel in kernels.items():
        torch.library.register_kernel(f"chaincore::{name}", device_type, kernel)
    return kernels


def _chain_objective(
    start_call: StartCall,
    nnet_output: Tensor,
    _deriv_weights: Tensor | None,
    supervision: Tensor,
    denominator: int,
    options: list[float],
    wants_deriv: bool,
    wants_xent_deriv: bool,
) -> tuple[Tensor, ...]:
    opts, den = find_options(options), find_denominator(denominator)
    sup = find_supervision(supervision)._arrays(nnet_output.shape[1])
    with start_call(nnet_output) as call:
        deriv, xent_deriv = call.new_deriv(wants_deriv), call.new_deriv(wants_xent_deriv)
        sequences, _ = chain_objective(
            call.backend, opts, den, sup, call.nnet_output, deriv, xent_deriv
        )
        rows = sequences._asdict() | {"weight": sup.weights.astype(np.float64) * sup.lengths}
        terms = torch.stack([call.as_tensor(rows[name]) for name in Terms._fields])
        results = _as_tensors(call, sequences.objective, deriv, sequences.status, xent_deriv)
        return *results, terms


def _numerator(
    start_call: StartCall, nnet_output: Tensor, supervision: Tensor, wants_posteriors: bool
) -> tuple[Tensor, ...]:
    sup = find_supervision(supervision)._arrays(nnet_output.shape[1])
    with start_call(nnet_output) as call:
        posteriors = call.new_deriv(wants_posteriors)
        logprob, status = numerator(call.backend, sup, call.nnet_output, posteriors)
        return _as_tensors(call, logprob, posteriors, status)


def _denominator(
    start_call: StartCall,
    nnet_output: Tensor,
    lengths: Tensor,
    denominator: int,
    options: list[float],
    wants_posteriors: bool,
) -> tuple[Tensor, ...]:
    opts, den = find_options(options), find_denominator(denominator)
    with start_call(nnet_output) as call:
        posteriors = call.new_deriv(wants_posteriors)
        logprob, status = denominator(
            call.backend, opts, den, call.nnet_output, lengths.numpy(), posteriors
        )
        return _as_tensors(call, logprob, posteriors, status)


def _as_tensors(call: Call, *arrays: Any) -> tuple[Tensor, ...]:
    return tuple(map(call.as_tensor, arrays))
