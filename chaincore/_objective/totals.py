"""From each sequence's scores to the totals of a batch, for NumPy's arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore._arrays import Floats, as_array
from chaincore._checks import check_type
from chaincore._objective.batch import Batch, by_sequence
from chaincore._objective.calls import Backend
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.options import ChainOptions
from chaincore._objective.results import ChainResult
from chaincore._objective.status import Status
from chaincore._objective.supervision import Supervision
from chaincore._objective.training import FAILED_LOGPROB_PER_FRAME


def score_batch(
    backend: Backend,
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: ArrayLike,
    wants_deriv: bool,
    wants_xent_deriv: bool,
    xent_output: ArrayLike | None = None,
) -> tuple[ChainResult, float]:
    """Returns the result, and the cross-entropy objective of `xent_output` if that is given."""
    check_type("sup", sup, Supervision)
    batch = Batch(nnet_output, sup)
    deriv, deriv_view = batch.new_deriv(wants_deriv)
    xent_deriv, xent_view = batch.new_deriv(wants_xent_deriv or xent_output is not None)
    arrays = sup._arrays(batch.values.shape[1])
    each = backend.chain_objective(opts, den, arrays, batch.values, deriv_view, xent_view)

    xent = np.zeros(len(sup))
    if xent_output is not None and xent_view is not None:
        xent = _expected_values(by_sequence("xent_output", as_array(xent_output), sup), xent_view)
        # The core never sees xent_output, so a NaN or an infinity in it is made a failure here.
        failed = ~np.isfinite(xent)
        each.status[failed] = Status.NON_FINITE_INPUT
        each.like[failed] = FAILED_LOGPROB_PER_FRAME * arrays.weighted_frames[failed]
        each.num_logprob[failed] = each.den_logprob[failed] = np.nan
        for values in (xent, each.l2_term, each.out_of_range_term, deriv_view, xent_view):
            if values is not None:
                values[failed] = 0

    result = ChainResult(
        tot_like=float(each.like.sum()),
        tot_l2_term=float(each.l2_term.sum()),
        tot_out_of_range_term=float(each.out_of_range_term.sum()),
        tot_weight=float(arrays.weighted_frames.sum()),
        deriv=deriv,
        xent_deriv=xent_deriv,
        num_logprob=each.num_logprob,
        den_logprob=each.den_logprob,
        status=each.status,
    )
    return result, float(xent.sum())


def _expected_values(values: Floats, posteriors: Floats) -> NDArray[np.float64]:
    """Where a posterior is 0, as in padding, the value may be anything, even NaN."""
    sums = np.zeros(len(values))
    with np.errstate(invalid="ignore"):
        for b, weights in enumerate(posteriors):
            used = weights != 0
            sums[b] = np.sum(values[b][used].astype(np.float64) * weights[used])
    return sums
