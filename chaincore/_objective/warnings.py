"""The one warning that a call may give, and what it says."""

import warnings

import numpy as np

from chaincore._arrays import Ints
from chaincore._errors import ChainWarning
from chaincore._objective.options import ChainOptions
from chaincore._objective.results import ChainResult
from chaincore._objective.status import Status
from chaincore._objective.supervision import Supervision

_MOST_NAMED = 20


def warn(*problems: str) -> None:
    """Points at the line that called the caller."""
    if message := "; ".join(filter(None, problems)):
        warnings.warn(message, ChainWarning, stacklevel=3)


def describe_failures(status: Ints) -> str:
    """Such as "2 of 64 sequences failed: 3 (NO_PATH), 9 (NO_PATH)"; empty if none did."""
    failed = np.flatnonzero(status)
    if len(failed) == 0:
        return ""
    names = [f"{b} ({Status(status[b]).name})" for b in failed[:_MOST_NAMED]]
    rest = f" and {len(failed) - len(names)} more" if len(failed) > len(names) else ""
    return f"{len(failed)} of {len(status)} sequences failed: {', '.join(names)}{rest}"


def like_without_failures(sup: Supervision, result: ChainResult) -> float:
    ok = result.status == Status.OK
    return float(np.sum(sup.weights[ok] * (result.num_logprob[ok] - result.den_logprob[ok])))


def describe_positive_objective(opts: ChainOptions, sup: Supervision, result: ChainResult) -> str:
    """Empty unless the numerators outweigh the denominator by more than rounding."""
    if opts.boost > 0 or like_without_failures(sup, result) <= 1e-4 * result.tot_weight:
        return ""
    return (
        "the objective is positive, so the numerators have paths or weights that the denominator "
        "lacks. That is to be expected of transcripts that were backed off (unseen='backoff'). "
        "Otherwise the egs may be unnormalized (not composed with normalization.fst) or made for "
        "another den.fst, the boundary may be wrong (whole utterances need boundary='utterance', "
        "and Kaldi's egs boundary='chunk'), or outputs may lie beyond +-30"
    )
