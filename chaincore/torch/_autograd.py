"""The operators' backward pass: it scales what the forward pass computed."""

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
    ctx.owns_deriv, ctx.dtype = False, inputs[0].dtype
    ctx.other_grads = [None] * (len(inputs) - 1)


def _refuse_second_derivatives() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("chaincore has no second derivatives, so create_graph must be False")


def _backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Any, ...]:
    _refuse_second_derivatives()
    if grad is None:
        return None, *ctx.other_grads
    deriv, deriv_weights, status = ctx.saved_tensors
    if status is not None:  # a criterion may turn a failure's -inf into a gradient of NaN
        grad = grad.masked_fill(status != 0, 0)
    scale = grad.float()[:, None, None]
    if deriv_weights is not None:
        scale = scale * deriv_weights[:, :, None]
    if not is_concrete(deriv):
        return deriv * scale, *ctx.other_grads  # the compiler fuses this with autograd's cast
    # One pass scales the derivative and casts it to the output's type.
    in_place = ctx.owns_deriv and ctx.dtype == deriv.dtype and not _keeps_graph()
    gradient = deriv if in_place else torch.empty_like(deriv, dtype=ctx.dtype)
    return torch.mul(deriv, scale, out=gradient), *ctx.other_grads


def _save_tokens(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    y = inputs[0]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[2:])
    ctx.layout = y.shape[2], y.dtype, bool(y.stride(1) > y.stride(0))
    ctx.other_grads = [None] * (len(inputs) - 1)


def _token_backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Any, ...]:
    _refuse_second_derivatives()
    if grad is not None:
        grad = torch.ops.chaincore.token_gradient(grad, *ctx.saved_tensors, *ctx.layout)
    return grad, *ctx.other_grads


torch.library.register_autograd(
    "chaincore::token_losses", _token_backward, setup_context=_save_tokens
)
for _name, _setup in (
    ("chain_objective", _save_objective),
    ("xent_objective", _save_xent),
    ("numerator", _save_logprob),
    ("denominator", _save_logprob),
):
    torch.library.register_autograd(f"chaincore::{_name}", _backward, setup_context=_setup)
