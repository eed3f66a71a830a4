"""Scores egs or utterances: the work of compute-prob, on one machine."""

import warnings
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from chaincore import (
    ChainOptions,
    ChainScorer,
    ChainWarning,
    DenominatorGraph,
    Status,
    denominator_forward_backward,
)
from chaincore._jobs.score.batches import Batch, Item, gather
from chaincore._jobs.score.denominators import Denominators
from chaincore._jobs.score.tally import Tally
from chaincore._objective import describe_positive_objective, like_without_failures

WriteMatrix = Callable[[str, NDArray[Any]], None]
_Part = TypeVar("_Part")


class SequenceScore(NamedTuple):
    key: str
    frames: int
    numerator: float
    denominator: float
    status: Status


class ItemReader(Protocol[_Part]):
    """Gives the supervisions and the outputs of a corpus that comes in parts."""

    def items(self, parts: list[_Part], tally: Tally) -> Generator[Item, None, None]:
        """What is left out goes into the tally."""

    def for_workers(self) -> "ItemReader[_Part]":
        """The same reader in a form that pickles, and runs in any directory and several threads."""


@dataclass(frozen=True)
class Job:
    """What stays the same from one part to the next."""

    reader: ItemReader[Any]
    opts: ChainOptions
    denominators: Denominators
    batch_size: int
    num_threads: int | None
    device: str

    def new_scorer(self, den: DenominatorGraph) -> ChainScorer:
        return ChainScorer(self.opts, den, num_threads=self.num_threads, device=self.device)

    def new_tally(self) -> Tally:
        """Its scorer only adds totals up, so any denominator will do."""
        return Tally(self.new_scorer(next(iter(self.denominators.graphs.values()))))


@dataclass(frozen=True)
class Writers:
    """Where the details go, if they are wanted."""

    sequence: Callable[[SequenceScore], None] | None = None
    derivs: WriteMatrix | None = None
    den_posteriors: WriteMatrix | None = None


def score(job: Job, parts: list[Any], writers: Writers) -> Tally:
    # The scorer's warnings give places in a batch; the tally has the keys.
    warnings.filterwarnings("ignore", category=ChainWarning, module=__name__)
    tally = job.new_tally()
    with closing(job.reader.items(parts, tally)) as items:
        language_for = job.denominators.language_for
        labelled = (replace(item, language=language_for(item.key, item.name)) for item in items)
        for batch in gather(labelled, job.batch_size):
            _score_batch(job, batch, tally, writers)
    return tally


def _score_batch(job: Job, batch: Batch, tally: Tally, writers: Writers) -> None:
    outputs = batch.outputs()
    first = batch.items[0]
    den = job.denominators.graphs[first.language]
    scorer = job.new_scorer(den)
    try:
        sup = batch.supervision()
        result = scorer.add(
            sup,
            outputs,
            batch.xent_outputs(),
            name=first.name,
            deriv=writers.derivs is not None,
        )
    except ValueError as error:
        raise ValueError(f"in the batch that starts at {first.key!r}: {error}") from None
    tally.scorer.merge(scorer)
    tally.like_without_failures += like_without_failures(sup, result)
    tally.positive_objective = tally.positive_objective or describe_positive_objective(
        job.opts, sup, result
    )

    keys = [
        item.key if len(item.sup) == 1 else f"{item.key}[{n}]"
        for item in batch.items
        for n in range(len(item.sup))
    ]
    for b in np.flatnonzero(result.status != Status.OK):
        tally.failed.append((keys[b], Status(result.status[b])))
    if writers.sequence:
        for key, frames, *logprobs, status in zip(
            keys, batch.lengths, result.num_logprob, result.den_logprob, result.status, strict=True
        ):
            numerator, denominator = map(float, logprobs)
            writers.sequence(SequenceScore(key, frames, numerator, denominator, Status(status)))
    if writers.derivs and result.deriv is not None:
        _write_matrices(batch, result.deriv, writers.derivs)
    if writers.den_posteriors:
        posteriors = denominator_forward_backward(
            den,
            outputs,
            batch.lengths,
            leaky_hmm_coefficient=job.opts.leaky_hmm_coefficient,
            clamp_outputs=job.opts.clamp_outputs,
            num_threads=job.num_threads,
            device=job.device,
        ).posteriors
        assert posteriors is not None
        _write_matrices(batch, posteriors, writers.den_posteriors)


def _write_matrices(batch: Batch, padded: NDArray[Any], write: WriteMatrix) -> None:
    """One matrix for each eg, in Kaldi's row order."""
    for item, part in batch.split(padded):
        _, frames, pdfs = item.output.shape
        write(item.key, part[:, :frames].swapaxes(0, 1).reshape(-1, pdfs))
