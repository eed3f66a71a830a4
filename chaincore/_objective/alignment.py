"""The best path through each numerator."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore import _core
from chaincore._arrays import Ints, as_float32
from chaincore._checks import check_type
from chaincore._objective.batch import Batch
from chaincore._objective.execution import cpu_execution
from chaincore._objective.results import Alignment
from chaincore._objective.supervision import Supervision
from chaincore._objective.warnings import describe_failures, warn


def align(
    sup: Supervision,
    nnet_output: ArrayLike,
    *,
    beam: float | None = None,
    scratch_budget: int | None = None,
    num_threads: int | None = None,
) -> Alignment:
    """Finds the best path through each numerator, at any length.

    Args:
        sup: The numerators, with their lengths.
        nnet_output: (batch, frames, pdfs) of any float type, or Kaldi's (frames * batch, pdfs).
        beam: If given, paths that fall this far behind a frame's best may be dropped. The time is
            then linear in the length, but the path may not be the best. A beam that loses every
            path widens itself. By default the search is exact.
        scratch_budget: Bytes for the scores, 500 MB by default. Frames that do not fit are
            computed again. The result does not depend on it.
        num_threads: Each thread takes whole sequences. None means OpenMP's default.

    Returns:
        The (batch, frames) pdfs of the paths, and their (batch,) log-probabilities and statuses.

    Raises:
        ValueError: The output does not fit the supervision, or an option is out of range.
        TypeError: An argument is of another class, or the output does not hold floats.

    Warns:
        ChainWarning: Some sequences failed.
    """
    paths = best_paths(
        sup, nnet_output, beam=beam, scratch_budget=scratch_budget, num_threads=num_threads
    )
    arrays = sup._arrays(paths.arcs.shape[1])
    pdfs, is_on_path = np.full_like(paths.arcs, -1), paths.arcs >= 0
    pdfs[is_on_path] = arrays.pdfs[(paths.arcs + arrays.arc_offsets[:-1, None])[is_on_path]]
    warn(describe_failures(paths.status))
    return Alignment(logprob=paths.logprob, status=paths.status, pdfs=pdfs)


class BestPaths(NamedTuple):
    logprob: NDArray[np.float64]  # (batch,)
    status: Ints  # (batch,)
    arcs: Ints  # (batch, frames): places among the sequence's own arcs; -1 where there is none


def best_paths(
    sup: Supervision,
    nnet_output: ArrayLike,
    *,
    beam: float | None = None,
    scratch_budget: int | None = None,
    num_threads: int | None = None,
    extra_column: ArrayLike | None = None,
) -> BestPaths:
    """Does what `align` does, but gives arcs and not pdfs, and does not warn.

    `extra_column`, (batch, frames), holds the scores of one more pdf, after the outputs' last.
    """
    check_type("sup", sup, Supervision)
    if not isinstance(beam, Real | None):
        raise TypeError(f"beam must be a number or None, not {beam!r}")
    batch = Batch(nnet_output, sup)
    with cpu_execution(num_threads, scratch_budget) as execution:
        arcs, scores = _core.find_best_paths(
            sup._arrays(batch.values.shape[1]),
            batch.values,
            as_float32(() if extra_column is None else extra_column).reshape(-1),
            math.inf if beam is None else beam,
            execution,
        )
    return BestPaths(scores["logprob"].copy(), scores["status"].copy(), arcs)
