"""The training loss, as a function and as a module."""

from typing import Literal, NamedTuple, overload

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._checks import check_type
from chaincore._objective import (
    FAILED_LOGPROB_PER_FRAME,
    ChainOptions,
    DenominatorGraph,
    Status,
    Supervision,
    check_xent_shape,
    deriv_weight_counts,
)
from chaincore._pickling import pickles_with_version
from chaincore.torch._arguments import (
    Reduction,
    as_batch,
    as_result,
    check_reduction,
    needs_grad,
    warn_of_failures,
)
from chaincore.torch._autograd import give_up_deriv
from chaincore.torch._handles import denominator_key, option_values, supervision_key
from chaincore.torch._modules import VersionedModule
from chaincore.torch._operators import Terms
from chaincore.torch._segments import plan_cut


@pickles_with_version
class LossDetails(NamedTuple):
    """The parts of a loss, for logging: tensors on the output's device, without gradients.

    Attributes:
        tot_like: The chain objective, summed over the batch. Kaldi reports
            `tot_like / tot_weight`.
        tot_l2_term: The L2 penalty, which is at most 0.
        tot_out_of_range_term: The penalty on outputs beyond +-30, which is at most 0.
        tot_xent: The cross-entropy objective, before `xent_regularize`; 0 without `xent_output`.
        tot_weight: The weighted number of frames.
        num_logprob: (batch,) unweighted log-probabilities of the numerators. A sequence with no
            path has -inf, and one that failed otherwise has NaN.
        den_logprob: (batch,) the same for the denominator.
        status: (batch,) values of `Status`; `status.count_nonzero()` counts the failures.
    """

    tot_like: Tensor
    tot_l2_term: Tensor
    tot_out_of_range_term: Tensor
    tot_xent: Tensor
    tot_weight: Tensor
    num_logprob: Tensor
    den_logprob: Tensor
    status: Tensor


@overload
def chain_loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: Tensor,
    xent_output: Tensor | None = ...,
    *,
    reduction: Reduction = ...,
    apply_deriv_weights: bool = ...,
    return_details: Literal[False] = ...,
    segments: Tensor | ArrayLike | None = ...,
) -> Tensor: ...


@overload
def chain_loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: Tensor,
    xent_output: Tensor | None = ...,
    *,
    reduction: Reduction = ...,
    apply_deriv_weights: bool = ...,
    return_details: Literal[True],
    segments: Tensor | ArrayLike | None = ...,
) -> tuple[Tensor, LossDetails]: ...


@overload
def chain_loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: Tensor,
    xent_output: Tensor | None = ...,
    *,
    reduction: Reduction = ...,
    apply_deriv_weights: bool = ...,
    return_details: bool,
    segments: Tensor | ArrayLike | None = ...,
) -> Tensor | tuple[Tensor, LossDetails]: ...


def chain_loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: Tensor,
    xent_output: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
    apply_deriv_weights: bool = True,
    return_details: bool = False,
    segments: Tensor | ArrayLike | None = None,
) -> Tensor | tuple[Tensor, LossDetails]:
    """Computes the LF-MMI loss of a batch, as a tensor that autograd can follow.

    The loss is `-(tot_like + tot_l2_term + tot_out_of_range_term + xent_regularize * tot_xent)`,
    in the terms of `LossDetails`. A sequence that fails adds 10 a frame, and has a gradient of 0.

    Args:
        opts: The objective's settings.
        den: The denominator graph.
        sup: The batch's numerators.
        nnet_output: (batch, frames, pdfs) of any float type, or (frames * batch, pdfs) in Kaldi's
            row order. It needs no log-softmax, and its padding may hold anything.
        xent_output: The log-softmax of the cross-entropy branch, shaped as `nnet_output`. Its
            targets are the numerator posteriors, which are constants, as in Kaldi.
        reduction: "mean" divides the batch's sum by the weighted number of frames, "sum" does not,
            and "none" gives each sequence's sum.
        apply_deriv_weights: Whether the supervision's `deriv_weights` scale both gradients, as in
            `nnet3-chain-train`. They never change the loss's value.
        return_details: Whether to return the loss's parts too.
        segments: (sequences, 3) integers: each sequence's row of the outputs, its first frame and
            its number of frames, as in lhotse and k2. None means one sequence a row, from frame 0.

    Returns:
        A scalar, or (batch,) for `reduction="none"`, on the output's device. It is float32, or
        float64 for a float64 output. With `return_details`, the pair of that and a `LossDetails`.

    Raises:
        ValueError: The outputs do not fit each other, the supervision, the segments or the
            denominator, or `reduction` is unknown.
        TypeError: An argument is of another class, or an output does not hold floats.

    Warns:
        ChainWarning: Some sequences failed. There is no warning on a GPU or under `torch.compile`.
    """
    check_type("opts", opts, ChainOptions)
    check_type("den", den, DenominatorGraph)
    check_type("sup", sup, Supervision)
    check_reduction(reduction)
    y = as_batch("nnet_output", nnet_output, sup)
    z = None if xent_output is None else _as_xent_batch(xent_output, sup, y)
    if segments is not None:
        if nnet_output.ndim != 3:
            raise ValueError("segments need an nnet_output of (rows, frames, pdfs), not a matrix")
        cut = plan_cut(segments, sup, y)
        sup, y, z = cut.sup, cut.apply(y), None if z is None else cut.apply(z)
    den_key, sup_key = denominator_key(den), supervision_key(sup)
    has_weights = apply_deriv_weights and _may_have_deriv_weights(sup)
    deriv_weights = _deriv_weights(sup_key, y) if has_weights else None
    objective, _, status, xent_deriv, rows = torch.ops.chaincore.chain_objective(
        y, deriv_weights, sup_key, den_key, option_values(opts), needs_grad(y), z is not None
    )
    give_up_deriv(objective)
    terms, xent = Terms(*rows.unbind()), None
    if z is not None:
        xent = torch.ops.chaincore.xent_objective(z, deriv_weights, xent_deriv)
        give_up_deriv(xent)
        # The core never sees xent_output, so a NaN or an infinity in it is made a failure here.
        # No gradient passes through the branch that `where` does not take.
        failed = ~xent.isfinite()
        objective = torch.where(
            failed, FAILED_LOGPROB_PER_FRAME * terms.weight, objective + opts.xent_regularize * xent
        )
        status = status.masked_fill(failed, int(Status.NON_FINITE_INPUT))
        if return_details:
            terms, xent = _with_failures(terms, failed), xent.masked_fill(failed, 0)
    warn_of_failures(status)

    loss = as_result(_reduce(-objective, terms.weight, reduction), nnet_output)
    return (loss, _details(terms, xent, status)) if return_details else loss


class ChainLoss(VersionedModule):
    """The LF-MMI loss as a module, which holds the settings and the denominator.

    It has no parameters or buffers, and so adds nothing to a `state_dict()`.

    Args:
        opts: The objective's settings.
        den: The denominator graph.
        reduction: "mean", "sum" or "none", as in `chain_loss`.
        apply_deriv_weights: Whether the supervision's `deriv_weights` scale the gradients.

    Raises:
        ValueError: `reduction` is unknown.
        TypeError: `opts` or `den` is of another class.
    """

    def __init__(
        self,
        opts: ChainOptions,
        den: DenominatorGraph,
        *,
        reduction: Reduction = "mean",
        apply_deriv_weights: bool = True,
    ) -> None:
        super().__init__()
        check_type("opts", opts, ChainOptions)
        check_type("den", den, DenominatorGraph)
        check_reduction(reduction)
        self.opts = opts
        self.den = den
        self.reduction = reduction
        self.apply_deriv_weights = apply_deriv_weights

    def forward(
        self,
        nnet_output: Tensor,
        sup: Supervision,
        xent_output: Tensor | None = None,
        *,
        return_details: bool = False,
        segments: Tensor | ArrayLike | None = None,
    ) -> Tensor | tuple[Tensor, LossDetails]:
        """Computes the loss of a batch. It raises and warns as `chain_loss` does.

        Args:
            nnet_output: (batch, frames, pdfs), or (frames * batch, pdfs) in Kaldi's row order.
            sup: The batch's numerators.
            xent_output: The log-softmax of the cross-entropy branch, shaped as `nnet_output`.
            return_details: Whether to return the loss's parts too.
            segments: (sequences, 3) each sequence's row, first frame and number of frames.

        Returns:
            A scalar, or (batch,) for `reduction="none"`. With `return_details`, the pair of that
            and a `LossDetails`.
        """
        return chain_loss(
            self.opts,
            self.den,
            sup,
            nnet_output,
            xent_output,
            reduction=self.reduction,
            apply_deriv_weights=self.apply_deriv_weights,
            return_details=return_details,
            segments=segments,
        )

    def extra_repr(self) -> str:
        """Returns the settings, which torch shows when the module is printed."""
        return f"{self.opts}, {self.den}, reduction={self.reduction!r}"


def _as_xent_batch(xent_output: Tensor, sup: Supervision, y: Tensor) -> Tensor:
    z = as_batch("xent_output", xent_output, sup)
    check_xent_shape(z.shape, y.shape)
    if z.device != y.device:
        raise ValueError(f"xent_output is on {z.device}, but nnet_output is on {y.device}")
    return z


def _may_have_deriv_weights(sup: Supervision) -> bool:
    """Always True while compiling, since the program will also run on later supervisions."""
    return torch.compiler.is_compiling() or any(n is not None for n in deriv_weight_counts(sup))


def _deriv_weights(sup_key: Tensor, y: Tensor) -> Tensor:
    # Pinned, because a copy from pageable memory may wait for the GPU.
    weights: Tensor = torch.ops.chaincore.deriv_weights(sup_key, *y.shape[:2], pin=y.is_cuda)
    return weights.to(y.device, non_blocking=True)


def _reduce(losses: Tensor, weights: Tensor, reduction: Reduction) -> Tensor:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    tot_weight = weights.sum()
    return losses.sum() / torch.where(tot_weight > 0, tot_weight, 1)


def _with_failures(terms: Terms, failed: Tensor) -> Terms:
    """Marks sequences as failed, in the way that the core does for a NaN in `nnet_output`."""
    return terms._replace(
        like=torch.where(failed, FAILED_LOGPROB_PER_FRAME * terms.weight, terms.like),
        l2_term=terms.l2_term.masked_fill(failed, 0),
        out_of_range_term=terms.out_of_range_term.masked_fill(failed, 0),
        num_logprob=terms.num_logprob.masked_fill(failed, torch.nan),
        den_logprob=terms.den_logprob.masked_fill(failed, torch.nan),
    )


def _details(terms: Terms, xent: Tensor | None, status: Tensor) -> LossDetails:
    return LossDetails(
        tot_like=terms.like.sum(),
        tot_l2_term=terms.l2_term.sum(),
        tot_out_of_range_term=terms.out_of_range_term.sum(),
        tot_xent=terms.like.new_zeros(()) if xent is None else xent.detach().sum(),
        tot_weight=terms.weight.sum(),
        num_logprob=terms.num_logprob,
        den_logprob=terms.den_logprob,
        status=status,
    )
