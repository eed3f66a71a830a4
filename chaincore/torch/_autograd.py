"""The operators' backward pass: it scales a derivative that the forward pass computed."""

from typing import Any

import torch
from torch import Tensor

from chaincore.torch import _operators  # noqa: F401 (it defines them)
from chaincore.torch._arguments import is_concrete

# Whether the running backward pass has retain_graph. If this torch cannot say, assume that it has.
_keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)


def give_up_deriv(result: Tensor) -> None:
    """Lets the last backward pass of an operator's result scale the derivative in place.

    That saves a new array, whose fresh pages are slow to touch on a CPU. A compiled program plans
    its own memory, so it is left alone.
    """
    if is_concrete(result) and result.grad_fn is not None:
        result.grad_fn.owns_deriv = True  # type: ignore[attr-defined]


def _save_objective(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    _save(ctx, inputs, deriv=output[1], deriv_weights=inputs[1], status=output[2])


def _save_xent(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, inputs, deriv=inputs[2], deriv_weights=inputs[1], status=None)


def _save_logprob(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    _save(ctx, inputs, deriv=output[1], deriv_weights=None, status=output[2])


def _save(
    ctx: Any,
    inputs: tuple[Any, ...],
    deriv: Tensor,
    deriv_weights: Tensor | None,
    status: Tensor | None,
) -> None:
    ctx.set_materialize_grads(False)  # or each derivative would be given a gradient of zeros
    ctx.save_for_backward(deriv, deriv_weights, status)
    ctx.owns_deriv = False
    ctx.other_grads = [None] * (len(inputs) - 1)


def _backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Any, ...]:
    if torch.is_grad_enabled():
        raise RuntimeError("chaincore has no second derivatives, so create_graph must be False")
    if grad is None:
        return None, *ctx.other_grads
    deriv, deriv_weights, status = ctx.saved_tensors
    if status is not None:  # a criterion may turn a failure's -inf into a gradient of NaN
        grad = grad.masked_fill(status != 0, 0)
    scale = grad.float()[:, None, None]  # autograd casts the product to the output's type
    if deriv_weights is not None:
        scale = scale * deriv_weights[:, :, None]
    in_place = ctx.owns_deriv and not torch.compiler.is_compiling() and not _keeps_graph()
    return deriv.mul_(scale) if in_place else deriv * scale, *ctx.other_grads


for _name, _setup in (
    ("chain_objective", _save_objective),
    ("xent_objective", _save_xent),
    ("numerator", _save_logprob),
    ("denominator", _save_logprob),
):
    torch.library.register_autograd(f"chaincore::{_name}", _backward, setup_context=_setup)
