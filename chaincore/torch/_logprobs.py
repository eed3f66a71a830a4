"""The two halves of the objective, for criteria of one's own."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._arrays import as_lengths
from chaincore._checks import check_type
from chaincore._denominator_graph import DenominatorGraph
from chaincore._supervision import Supervision
from chaincore.torch._arguments import as_batch, as_result, needs_grad, warn_of_failures
from chaincore.torch._autograd import give_up_deriv
from chaincore.torch._handles import denominator_key, option_values, supervision_key


def numerator_logprob(sup: Supervision, nnet_output: Tensor) -> Tensor:
    """(batch,) log-probabilities of the numerators, given (batch, frames, pdfs) outputs.

    The gradient is the posteriors; the supervision's weights and deriv weights play no part.
    A sequence that fails gets -inf (no path) or NaN, and a gradient of 0.
    """
    check_type("sup", sup, Supervision)
    y = as_batch("nnet_output", nnet_output, sup)
    logprob, _, status = torch.ops.chaincore.numerator(y, supervision_key(sup), needs_grad(y))
    give_up_deriv(logprob)
    warn_of_failures(status)
    return as_result(logprob, nnet_output)


def denominator_logprob(
    den: DenominatorGraph,
    nnet_output: Tensor,
    lengths: Tensor | ArrayLike | None = None,
    *,
    leaky_hmm_coefficient: float = 1e-5,
    clamp_outputs: bool = True,
) -> Tensor:
    """(batch,) log-probabilities of the denominator, given (batch, frames, pdfs) outputs.

    `lengths` is (batch,), or None for all frames; it is read on the host. The gradient is the
    posteriors. A sequence that fails gets -inf (no path) or NaN, and a gradient of 0.
    """
    check_type("den", den, DenominatorGraph)
    frames = None if lengths is None else _as_lengths_tensor(lengths)
    y = as_batch("nnet_output", nnet_output, frames)
    if frames is None:
        frames = torch.full(y.shape[:1], y.shape[1], dtype=torch.int32, device="cpu")
    options = option_values(
        leaky_hmm_coefficient=leaky_hmm_coefficient, clamp_outputs=clamp_outputs
    )
    logprob, _, status = torch.ops.chaincore.denominator(
        y, frames, denominator_key(den), options, needs_grad(y)
    )
    give_up_deriv(logprob)
    warn_of_failures(status)
    return as_result(logprob, nnet_output)


def _as_lengths_tensor(lengths: Tensor | ArrayLike) -> Tensor:
    if not isinstance(lengths, Tensor):
        lengths = torch.from_numpy(np.array(lengths))
    if lengths.dtype not in (torch.int32, torch.int64) or lengths.ndim != 1:
        return torch.tensor(as_lengths(lengths.tolist()), device="cpu")
    # Without reading the values, which a compiler cannot do. Too large stays too large.
    return lengths.cpu().clamp(-(2**31), 2**31 - 1).int()
