"""The chain objective and its two halves."""

from numpy.typing import ArrayLike

from chaincore._arrays import as_lengths
from chaincore._checks import check_type
from chaincore._objective.batch import Batch
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.execution import backend_for
from chaincore._objective.options import ChainOptions
from chaincore._objective.results import ChainResult, ForwardBackwardResult
from chaincore._objective.supervision import Supervision
from chaincore._objective.totals import score_batch
from chaincore._objective.warnings import describe_failures, describe_positive_objective, warn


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
    """Computes the LF-MMI objective of a batch, and its derivative by the network's output.

    The objective is the log-probability of each sequence's numerator minus that of the denominator,
    as in Kaldi's `ComputeChainObjfAndDeriv`. A sequence that fails gets a `status` and a derivative
    of 0, and the rest of the batch is scored as usual.

    Args:
        opts: The objective's settings.
        den: The denominator graph.
        sup: The batch's numerators.
        nnet_output: (batch, frames, pdfs) of any float type, or (frames * batch, pdfs) in Kaldi's
            row order. Frames past a sequence's length are never read, and their derivative is 0.
        deriv: Whether to compute the result's `deriv`. Scoring alone is quicker.
        xent_deriv: Whether to compute the result's `xent_deriv`.
        num_threads: None means OpenMP's default. The result does not depend on it.
        device: "cpu", or "cuda" or "cuda:N" to copy the arrays to that GPU and back.
        scratch_budget: Bytes of working memory for all threads, past which frames are computed
            again and not stored. By default it is 500 MB, and 1 GB on a GPU. The result does not
            depend on it.

    Returns:
        The batch's totals, each sequence's log-probabilities and status, and the derivatives.

    Raises:
        ValueError: The output does not fit the supervision or the denominator, or an option is out
            of range.
        TypeError: An argument is of another class, or the output does not hold floats.
        DeviceError: The GPU is missing or has failed.

    Warns:
        ChainWarning: Some sequences failed, or the objective is positive, which means that the
            numerators do not match the denominator.
    """
    check_type("opts", opts, ChainOptions)
    check_type("den", den, DenominatorGraph)
    with backend_for(device, num_threads, scratch_budget) as backend:
        result, _ = score_batch(backend, opts, den, sup, nnet_output, deriv, xent_deriv)
    warn(describe_failures(result.status), describe_positive_objective(opts, sup, result))
    return result


def denominator_forward_backward(
    den: DenominatorGraph,
    nnet_output: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    leaky_hmm_coefficient: float = 1e-5,
    clamp_outputs: bool | None = None,
    posteriors: bool = True,
    num_threads: int | None = None,
    device: str = "cpu",
    scratch_budget: int | None = None,
) -> ForwardBackwardResult:
    """Computes each sequence's log-probability and pdf posteriors under the denominator alone.

    Args:
        den: The denominator graph.
        nnet_output: (batch, frames, pdfs) of any float type or, if `lengths` is given, Kaldi's
            (frames * batch, pdfs).
        lengths: (batch,) the number of frames in each sequence. None means all frames.
        leaky_hmm_coefficient: As in `ChainOptions`.
        clamp_outputs: As in `ChainOptions`.
        posteriors: Whether to compute the posteriors. Scoring alone is quicker.
        num_threads: As in `compute_chain_objf_and_deriv`.
        device: As in `compute_chain_objf_and_deriv`.
        scratch_budget: As in `compute_chain_objf_and_deriv`.

    Returns:
        (batch,) log-probabilities and statuses, and posteriors shaped as `nnet_output`.

    Raises:
        ValueError: The output does not fit the lengths or the graph, or an option is out of range.
        TypeError: An argument is of another class, or the output does not hold floats.
        DeviceError: The GPU is missing or has failed.

    Warns:
        ChainWarning: Some sequences failed.
    """
    check_type("den", den, DenominatorGraph)
    opts = ChainOptions(leaky_hmm_coefficient=leaky_hmm_coefficient, clamp_outputs=clamp_outputs)
    given = None if lengths is None else as_lengths(lengths)
    batch = Batch(nnet_output, given)
    frames = batch.full_lengths if given is None else given
    array, view = batch.new_deriv(posteriors)
    with backend_for(device, num_threads, scratch_budget) as backend:
        logprob, status = backend.denominator(opts, den, batch.values, frames, view)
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
    """Computes each sequence's log-probability and pdf posteriors under its numerator alone.

    The supervision's weights play no part, and the outputs are not clamped.

    Args:
        sup: The batch's numerators.
        nnet_output: (batch, frames, pdfs) of any float type, or Kaldi's (frames * batch, pdfs).
        posteriors: Whether to compute the posteriors. Scoring alone is quicker.
        num_threads: As in `compute_chain_objf_and_deriv`.
        device: As in `compute_chain_objf_and_deriv`.
        scratch_budget: As in `compute_chain_objf_and_deriv`.

    Returns:
        (batch,) log-probabilities and statuses, and posteriors shaped as `nnet_output`.

    Raises:
        ValueError: The output does not fit the supervision, or an option is out of range.
        TypeError: An argument is of another class, or the output does not hold floats.
        DeviceError: The GPU is missing or has failed.

    Warns:
        ChainWarning: Some sequences failed.
    """
    check_type("sup", sup, Supervision)
    batch = Batch(nnet_output, sup)
    array, view = batch.new_deriv(posteriors)
    arrays = sup._arrays(batch.values.shape[1])
    with backend_for(device, num_threads, scratch_budget) as backend:
        logprob, status = backend.numerator(arrays, batch.values, view)
    warn(describe_failures(status))
    return ForwardBackwardResult(logprob=logprob, status=status, posteriors=array)
