"""The kernels of the operators that call the core, written once for every device."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from chaincore._objective import Backend, Status, TokenPosteriors, TokenTargets, flatten
from chaincore.torch._arguments import to_device
from chaincore.torch._handles import find_denominator, find_options, find_supervision
from chaincore.torch._operators import NO_DENOMINATOR, Terms, new_gradient, new_token_posteriors


class TensorBackend(Backend):
    """One call on one device, whose arrays are tensors."""

    def readable(self, nnet_output: Tensor) -> Tensor:
        """Returns the outputs in a type and a layout that the core reads on this device."""
        return nnet_output

    @abstractmethod
    def new_floats(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        """Returns a tensor to fill in: of `dtype` if the core writes that, and else of float32."""

    def new_deriv(self, nnet_output: Tensor, wanted: bool) -> Tensor:
        return self.new_floats(nnet_output.shape if wanted else (0,))


StartCall = Callable[[torch.device], AbstractContextManager[TensorBackend]]


def register_kernels(device_type: str, start_call: StartCall) -> dict[str, Callable[..., Any]]:
    """Registers the kernels for a device, and returns them by their operators' names."""

    def run(kernel: Callable[..., Any], first: Tensor, *others: Any) -> Any:
        with start_call(first.device) as call:
            return kernel(call, first, *others)

    kernels: dict[str, Callable[..., Any]] = {}
    for kernel in (_chain_objective, _numerator, _denominator, _token_losses, _token_gradient):
        name = kernel.__name__.removeprefix("_")
        kernels[name] = partial(run, kernel)
        torch.library.register_kernel(f"chaincore::{name}", device_type, kernels[name])
    return kernels


def _chain_objective(
    call: TensorBackend,
    nnet_output: Tensor,
    _deriv_weights: Tensor | None,
    supervision: Tensor,
    denominator: int,
    options: list[float],
    wants_deriv: bool,
    wants_xent_deriv: bool,
) -> tuple[Tensor, ...]:
    opts, den = find_options(options), find_denominator(denominator)
    y, sup = call.readable(nnet_output), flatten(find_supervision(supervision), nnet_output.size(1))
    deriv, xent_deriv = call.new_deriv(y, wants_deriv), call.new_deriv(y, wants_xent_deriv)
    each = call.chain_objective(opts, den, sup, y, _if_wanted(deriv), _if_wanted(xent_deriv))
    rows = each._asdict() | {"weight": to_device(torch.from_numpy(sup.weighted_frames), y.device)}
    terms = torch.stack([rows[name] for name in Terms._fields])
    return each.objective, deriv, each.status, xent_deriv, terms


def _numerator(
    call: TensorBackend, nnet_output: Tensor, supervision: Tensor, wants_posteriors: bool
) -> tuple[Tensor, ...]:
    sup = flatten(find_supervision(supervision), nnet_output.size(1))
    posteriors = call.new_deriv(nnet_output, wants_posteriors)
    logprob, status = call.numerator(sup, call.readable(nnet_output), _if_wanted(posteriors))
    return logprob, posteriors, status


def _denominator(
    call: TensorBackend,
    nnet_output: Tensor,
    lengths: Tensor,
    denominator: int,
    options: list[float],
    wants_posteriors: bool,
) -> tuple[Tensor, ...]:
    opts, den = find_options(options), find_denominator(denominator)
    y, posteriors = call.readable(nnet_output), call.new_deriv(nnet_output, wants_posteriors)
    logprob, status = call.denominator(opts, den, y, lengths.numpy(), _if_wanted(posteriors))
    return logprob, posteriors, status


def _token_losses(
    call: TensorBackend,
    nnet_output: Tensor,
    pdfs: Tensor,
    loop_pdfs: Tensor | None,
    counts: Tensor,
    lengths: Tensor,
    blank: int,
    denominator: int,
    wants_gradient: bool,
) -> tuple[Tensor, ...]:
    den = None if denominator == NO_DENOMINATOR else find_denominator(denominator)
    loops = None if loop_pdfs is None else loop_pdfs.contiguous()
    targets = TokenTargets(
        pdfs.contiguous(), loops, counts.contiguous(), lengths.contiguous(), blank
    )
    kept = new_token_posteriors(nnet_output, targets, denominator, wants_gradient, call.new_floats)
    wanted = _with_denominator(kept) if wants_gradient else TokenPosteriors()
    each = call.score_tokens(targets, den, call.readable(nnet_output), wanted)
    losses = each.den_logprob - each.num_logprob
    return losses.masked_fill_(each.status == int(Status.NO_PATH), torch.inf), each.status, *kept


def _token_gradient(
    call: TensorBackend,
    scales: Tensor,
    slot_pdfs: Tensor,
    numerator: Tensor,
    lengths: Tensor,
    denominator: Tensor,
    num_pdfs: int,
    dtype: torch.dtype,
    is_time_major: bool,
) -> Tensor:
    kept = _with_denominator(TokenPosteriors(slot_pdfs, numerator, lengths, denominator))
    gradient = new_gradient(numerator, num_pdfs, dtype, is_time_major, call.new_floats)
    call.write_token_gradient(kept, scales.float().contiguous(), gradient)
    return gradient.to(dtype)


def _if_wanted(deriv: Tensor) -> Tensor | None:
    return deriv if deriv.ndim == 3 else None


def _with_denominator(kept: TokenPosteriors) -> TokenPosteriors:
    return kept._replace(denominator=_if_wanted(kept.denominator))
