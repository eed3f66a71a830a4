"""The custom operators: their schemas, and the shapes of their results.

A device's kernel gets
    nnet_output     (batch, frames, pdfs) of 16, 32 or 64 bits, with any strides
    supervision, denominator, options
                    as `_handles.py` makes them
    deriv_weights   (batch, frames) or None; only the backward pass reads them
    pdfs, loop_pdfs, counts, lengths, blank
                    the fields of `TokenTargets`
and returns new tensors on nnet_output's device. A derivative is float32 and contiguous, and has the
shape (0,) if it was not asked for. `deriv_weights`, the operator, runs on the host alone.
`token_losses` keeps the fields of `TokenPosteriors`, from which `token_gradient` writes a gradient
of the outputs' own type and layout.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from chaincore._objective import (
    TokenPosteriors,
    TokenTargets,
    check_batch_size,
    deriv_weight_matrix,
)
from chaincore.torch._handles import find_supervision

NO_DENOMINATOR = 0  # no graph has this key


class Terms(NamedTuple):
    """The rows of chain_objective's `terms`. All but the log-probabilities are weighted."""

    like: Tensor
    l2_term: Tensor
    out_of_range_term: Tensor
    weight: Tensor
    num_logprob: Tensor
    den_logprob: Tensor


_SCHEMAS = {
    "chain_objective": """(Tensor nnet_output, Tensor? deriv_weights, Tensor supervision,
        int denominator, float[] options, bool wants_deriv, bool wants_xent_deriv)
        -> (Tensor objective, Tensor deriv, Tensor status, Tensor xent_deriv, Tensor terms)""",
    "xent_objective": "(Tensor xent_output, Tensor? deriv_weights, Tensor xent_deriv) -> Tensor",
    "deriv_weights": "(Tensor supervision, SymInt batch, SymInt frames, bool pin) -> Tensor",
    "numerator": """(Tensor nnet_output, Tensor supervision, bool wants_posteriors)
        -> (Tensor logprob, Tensor posteriors, Tensor status)""",
    "denominator": """(Tensor nnet_output, Tensor lengths, int denominator, float[] options,
        bool wants_posteriors) -> (Tensor logprob, Tensor posteriors, Tensor status)""",
    "token_losses": """(Tensor nnet_output, Tensor pdfs, Tensor? loop_pdfs, Tensor counts,
        Tensor lengths, int blank, int denominator, bool wants_gradient)
        -> (Tensor losses, Tensor status, Tensor, Tensor, Tensor, Tensor)""",
    "token_gradient": """(Tensor scales, Tensor slot_pdfs, Tensor numerator, Tensor lengths,
        Tensor denominator, SymInt num_pdfs, ScalarType dtype, bool is_time_major) -> Tensor""",
    "look_up_tokens": """(Tensor ids, Tensor counts, int tables)
        -> (Tensor pdfs, Tensor loop_pdfs, Tensor costs)""",
}
# A CUDA graph would replay one supervision for ever. Older releases of torch lack that tag.
_TAGS = [
    getattr(torch.Tag, tag)
    for tag in ("pt2_compliant_tag", "cudagraph_unsafe")
    if hasattr(torch.Tag, tag)
]
for _name, _schema in _SCHEMAS.items():
    torch.library.define(f"chaincore::{_name}", " ".join(_schema.split()), tags=_TAGS)


def _new_deriv(nnet_output: Tensor, wanted: bool) -> Tensor:
    return nnet_output.new_empty(nnet_output.shape if wanted else (0,), dtype=torch.float32)


def _new_scores(nnet_output: Tensor, wants_deriv: bool) -> tuple[Tensor, Tensor, Tensor]:
    batch = nnet_output.shape[0]
    return (
        nnet_output.new_empty(batch, dtype=torch.float64),
        _new_deriv(nnet_output, wants_deriv),
        nnet_output.new_empty(batch, dtype=torch.int32),
    )


def _chain_objective_shapes(nnet_output: Tensor, *arguments: object) -> tuple[Tensor, ...]:
    wants_deriv, wants_xent_deriv = map(bool, arguments[-2:])
    terms = nnet_output.new_empty((len(Terms._fields), nnet_output.shape[0]), dtype=torch.float64)
    return *_new_scores(nnet_output, wants_deriv), _new_deriv(nnet_output, wants_xent_deriv), terms


def _xent_objective_shape(xent_output: Tensor, *_: object) -> Tensor:
    return xent_output.new_empty(xent_output.shape[0], dtype=torch.float64)


def _logprob_shapes(nnet_output: Tensor, *arguments: object) -> tuple[Tensor, ...]:
    return _new_scores(nnet_output, bool(arguments[-1]))


def new_token_posteriors(
    y: Tensor, targets: TokenTargets, denominator: int, wanted: bool, new: Callable[..., Tensor]
) -> TokenPosteriors:
    """If they are not wanted, they are those of no sequences."""
    batch = y.shape[0] if wanted else 0
    slots = torch.sym_min(y.shape[2], targets.most_pdfs)  # type: ignore[no-untyped-call]
    return TokenPosteriors(
        slot_pdfs=y.new_empty((batch, slots), dtype=torch.int32),
        numerator=y.new_empty((batch, y.shape[1], slots), dtype=torch.float32),
        lengths=y.new_empty(batch, dtype=torch.int32),
        denominator=new(y.shape if wanted and denominator != NO_DENOMINATOR else (0,)),
    )


def new_gradient(
    kept: Tensor, num_pdfs: int, dtype: torch.dtype, is_time_major: bool, new: Callable[..., Tensor]
) -> Tensor:
    batch, frames, _ = kept.shape
    if is_time_major:
        return new((frames, batch, num_pdfs), dtype=dtype).transpose(0, 1)
    return new((batch, frames, num_pdfs), dtype=dtype)


def _token_losses_shapes(y: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    *targets, denominator, wanted = arguments
    losses, _, status = _new_scores(y, False)
    new = partial(y.new_empty, dtype=torch.float32)
    kept = new_token_posteriors(y, TokenTargets(*targets), denominator, wanted, new)
    return losses, status, *kept


def _token_gradient_shape(scales: Tensor, _: Tensor, numerator: Tensor, *arguments: Any) -> Tensor:
    num_pdfs, dtype, is_time_major = arguments[-3:]
    return new_gradient(numerator, num_pdfs, dtype, is_time_major, scales.new_empty)


def _deriv_weights_shape(supervision: Tensor, batch: int, frames: int, pin: bool) -> Tensor:
    return supervision.new_empty((batch, frames), dtype=torch.float32)


def _deriv_weights(supervision: Tensor, batch: int, frames: int, pin: bool) -> Tensor:
    sup = find_supervision(supervision)
    check_batch_size(sup, batch)
    if sup.lengths is None:
        sup = sup.with_lengths([frames] * batch)  # checks that the weights cover every frame
    weights = torch.from_numpy(deriv_weight_matrix(sup, frames))
    return weights.pin_memory() if pin else weights


def xent_objective(xent_output: Tensor, _: Tensor | None, xent_deriv: Tensor) -> Tensor:
    """The kernel for any device. Where a posterior is 0, as in padding, the output is ignored."""
    products = (xent_output * xent_deriv).masked_fill_(xent_deriv == 0, 0)
    return products.sum(2).sum(1, dtype=torch.float64)


torch.library.register_fake("chaincore::chain_objective", _chain_objective_shapes)
torch.library.register_fake("chaincore::xent_objective", _xent_objective_shape)
torch.library.register_fake("chaincore::numerator", _logprob_shapes)
torch.library.register_fake("chaincore::denominator", _logprob_shapes)
torch.library.register_fake("chaincore::token_losses", _token_losses_shapes)
torch.library.register_fake("chaincore::token_gradient", _token_gradient_shape)
torch.library.register_fake("chaincore::deriv_weights", _deriv_weights_shape)
torch.library.register_kernel("chaincore::deriv_weights", "cpu", _deriv_weights)
torch.library.register_kernel("chaincore::xent_objective", None, xent_objective)
