"""The two halves of the objective, for criteria of one's own."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._arrays import as_lengths
from chaincore._checks import check_type
from chaincore._objective import DenominatorGraph, Supervision
from chaincore.torch._arguments import as_batch, as_result, needs_grad, warn_of_failures
from chaincore.torch._autograd import give_up_deriv
from chaincore.torch._handles import denominator_key, option_values, supervision_key


def numerator_logprob(sup: Supervision, nnet_output: Tensor) -> Tensor:
    """Computes each sequence's log-probability under its numerator, for a criterion of your own.

    Its gradient is the numerator posteriors. The supervision's weights and deriv weights play no
    part.

    Args:
        sup: The batch's numerators.
        nnet_output: (batch, frames, pdfs), or (frames * batch, pdfs) in Kaldi's row order.

    Returns:
        (batch,) float32, or float64 for a float64 output. A sequence that fails has -inf (no path)
        or NaN, and a gradient of 0.

    Raises:
        ValueError: The output does not fit the supervision.
        TypeError: An argument is of another class, or the output does not hold floats.

    Warns:
        ChainWarning: Some sequences failed. There is no warning on a GPU or under `torch.compile`.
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
    clamp_outputs: bool | None = None,
) -> Tensor:
    """Computes each sequence's log-probability under the denominator, for a criterion of your own.

    Its gradient is the denominator posteriors.

    Args:
        den: The denominator graph.
        nnet_output: (batch, frames, pdfs) or, if `lengths` is given, Kaldi's
            (frames * batch, pdfs).
        lengths: (batch,) numbers of frames, which are read on the host. None means all frames.
        leaky_hmm_coefficient: As in `ChainOptions`.
        clamp_outputs: As in `ChainOptions`.

    Returns:
        (batch,) float32, or float64 for a float64 output. A sequence that fails has -inf (no path)
        or NaN, and a gradient of 0.

    Raises:
        ValueError: The output does not fit the lengths or the graph, or the leak is out of range.
        TypeError: An argument is of another class, or the output does not hold floats.

    Warns:
        ChainWarning: Some sequences failed. There is no warning on a GPU or under `torch.compile`.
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
    # A compiler cannot read the values to check them. Clamping keeps an excessive length from
    # wrapping round in int32, so that the core still refuses it.
    return lengths.cpu().clamp(-(2**31), 2**31 - 1).int()
