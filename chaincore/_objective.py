"""The chain objective and its two halves."""

from numpy.typing import ArrayLike

from chaincore import _calls
from chaincore._arrays import as_lengths
from chaincore._batch import Batch
from chaincore._checks import check_type
from chaincore._denominator_graph import DenominatorGraph
from chaincore._execution import backend_for
from chaincore._options import ChainOptions
from chaincore._results import ChainResult, ForwardBackwardResult
from chaincore._supervision import Supervision
from chaincore._warnings import describe_failures, describe_positive_objective, warn


def compute_chain_objf_and_deriv(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: ArrayLike,
    *,
    deriv: bool = True,
    xent_deriv: bool = False,
    num_threads: int | None = None,
    device: str = "cpu",
    scratch_budget: int | None = None,
) -> ChainResult:
    """Kaldi's ComputeChainObjfAndDeriv.

    Args:
        nnet_output: (batch, frames, pdfs) of any float type, or Kaldi's (frames * batch, pdfs).
            Frames past a sequence's length are never read, and their derivative is 0.
        deriv: Whether to compute `deriv`. Without it, the backward passes are spared.
        xent_deriv: Whether to compute `xent_deriv`.
        num_threads: None means OpenMP's default. The result does not depend on it.
        device: "cpu", or "cuda" or "cuda:N" to copy the arrays to that GPU and back.
        scratch_budget: Bytes, past which alpha is recomputed and not stored. By default 500 MB,
            and 1 GB on a GPU.

    A sequence that fails gets a `status` and no gradient, and the call warns once.
    """
    check_type("opts", opts, ChainOptions)
    check_type("den", den, DenominatorGraph)
    check_type("sup", sup, Supervision)
    batch = Batch(nnet_output, sup)
    deriv_array, deriv_view = batch.new_deriv(deriv)
    xent_array, xent_view = batch.new_deriv(xent_deriv)
    arrays = sup._arrays(batch.values.shape[1])
    with backend_for(device, num_threads, scratch_budget) as backend:
        sequences, totals = _calls.chain_objective(
            backend, opts, den, arrays, batch.values, deriv_view, xent_view
        )
    result = ChainResult(
        **totals,
        deriv=deriv_array,
        xent_deriv=xent_array,
        num_logprob=sequences.num_logprob,
        den_logprob=sequences.den_logprob,
        status=sequences.status,
    )
    warn(describe_failures(result.status), describe_positive_objective(opts, sup, result))
    return result


def denominator_forward_backward(
    den: DenominatorGraph,
    nnet_output: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    leaky_hmm_coefficient: float = 1e-5,
    clamp_outputs: bool = True,
    posteriors: bool = True,
    num_threads: int | None = None,
    device: str = "cpu",
    scratch_budget: int | None = None,
) -> ForwardBackwardResult:
    """The denominator alone. `lengths` is (batch,), or None for all frames.

    `leaky_hmm_coefficient` and `clamp_outputs` are as in `ChainOptions`, and the other arguments
    are those of `compute_chain_objf_and_deriv`.
    """
    check_type("den", den, DenominatorGraph)
    opts = ChainOptions(leaky_hmm_coefficient=leaky_hmm_coefficient, clamp_outputs=clamp_outputs)
    given = None if lengths is None else as_lengths(lengths)
    batch = Batch(nnet_output, given)
    frames = batch.full_lengths if given is None else given
    array, view = batch.new_deriv(posteriors)
    with backend_for(device, num_threads, scratch_budget) as backend:
        logprob, status = _calls.denominator(backend, opts, den, batch.values, frames, view)
    warn(describe_failures(status))
    return ForwardBackwardResult(logprob=logprob, status=status, posteriors=array)


def numerator_forward_backward(
    sup: Supervision,
    nnet_output: ArrayLike,
    *,
    posteriors: bool = True,
    num_threads: int | None = None,
    device: str = "cpu",
    scratch_budget: int | None = None,
) -> ForwardBackwardResult:
    """The numerator alone, without the supervision's weights.

    The arguments are those of `compute_chain_objf_and_deriv`.
    """
    check_type("sup", sup, Supervision)
    batch = Batch(nnet_output, sup)
    array, view = batch.new_deriv(posteriors)
    arrays = sup._arrays(batch.values.shape[1])
    with backend_for(device, num_threads, scratch_budget) as backend:
        logprob, status = _calls.numerator(backend, arrays, batch.values, view)
    warn(describe_failures(status))
    return ForwardBackwardResult(logprob=logprob, status=status, posteriors=array)
