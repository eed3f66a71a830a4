"""What the calls return. Arrays of shape (batch,) hold one value for each sequence."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from chaincore._pickling import PicklesAsArguments


@dataclass(frozen=True, kw_only=True, eq=False)
class ChainResult(PicklesAsArguments):
    """The objective of a batch, as `compute_chain_objf_and_deriv` returns it.

    The objective is maximised. Kaldi's logs report `tot_like / tot_weight`.

    Attributes:
        tot_like: The weighted sum of numerator minus denominator log-probabilities. A failed
            sequence adds -10 a frame.
        tot_l2_term: The L2 penalty, which is at most 0.
        tot_out_of_range_term: The penalty on outputs beyond +-30, which is at most 0.
        tot_weight: The weighted number of frames.
        deriv: The derivative of the sum of the three terms above, shaped as `nnet_output`. None
            if it was not asked for.
        xent_deriv: The weighted numerator posteriors, shaped as `nnet_output`. None if they were
            not asked for.
        num_logprob: (batch,) unweighted log-probabilities of the numerators. A sequence with no
            path has -inf, and one that failed otherwise has NaN.
        den_logprob: (batch,) the same for the denominator.
        status: (batch,) values of `Status`.
    """

    tot_like: float
    tot_l2_term: float
    tot_out_of_range_term: float
    tot_weight: float
    deriv: NDArray[np.float32] | None = field(repr=False)
    xent_deriv: NDArray[np.float32] | None = field(repr=False)
    num_logprob: NDArray[np.float64] = field(repr=False)
    den_logprob: NDArray[np.float64] = field(repr=False)
    status: NDArray[np.int32] = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class ForwardBackwardResult(PicklesAsArguments):
    """The scores of a batch under the numerators alone, or under the denominator alone.

    Attributes:
        logprob: (batch,) unweighted log-probabilities. A sequence with no path has -inf, and one
            that failed otherwise has NaN.
        status: (batch,) values of `Status`.
        posteriors: The probability of each pdf on each frame, shaped as `nnet_output`, and 0 in
            padding and for failed sequences. None if they were not asked for.
    """

    logprob: NDArray[np.float64]
    status: NDArray[np.int32]
    posteriors: NDArray[np.float32] | None = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Alignment(PicklesAsArguments):
    """The best path through each numerator, as `align` returns it.

    Attributes:
        logprob: (batch,) the paths' log-probabilities. A sequence with no path has -inf, and one
            that failed otherwise has NaN.
        status: (batch,) values of `Status`.
        pdfs: (batch, frames) the pdf-id on each frame, and -1 in padding and for failed sequences.
    """

    logprob: NDArray[np.float64]
    status: NDArray[np.int32]
    pdfs: NDArray[np.int32] = field(repr=False)
