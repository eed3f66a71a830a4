"""Scores archives of egs: the work of compute-prob, on one machine."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
from chaincore._corpus.batches import Batch, Item, gather
from chaincore._corpus.model import Model
from chaincore._corpus.output_tables import Outputs
from chaincore._corpus.tally import Tally
from chaincore._warnings import describe_positive_objective, like_without_failures
from chaincore.kaldi._example import ChainExample

WriteMatrix = Callable[[str, NDArray[Any]], None]


class SequenceScore(NamedTuple):
    key: str
    frames: int
    numerator: float
    denominator: float
    status: Status


@dataclass(frozen=True)
class Job:
    """What stays the same from one archive to the next."""

    model: Model
    opts: ChainOptions
    den: DenominatorGraph
    output_name: str | None
    batch_size: int
    num_threads: int | None
    device: str

    def new_scorer(self) -> ChainScorer:
        return ChainScorer(self.opts, self.den, num_threads=self.num_threads, device=self.device)


@dataclass(frozen=True)
class Writers:
    """Where the details go, if they are wanted."""

    sequence: Callable[[SequenceScore], None] | None = None
    derivs: WriteMatrix | None = None
    den_posteriors: WriteMatrix | None = None


def score(job: Job, egs: Iterable[ChainExample], writers: Writers) -> Tally:
    tally = Tally(job.new_scorer())
    for batch in gather(_items(job, egs, tally), job.batch_size):
        # The library's warnings give places in a batch; the tally has the keys.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ChainWarning)
            _score_batch(job, batch, tally, writers)
    return tally


def _items(job: Job, egs: Iterable[ChainExample], tally: Tally) -> Iterator[Item]:
    for eg, outputs in job.model.run(_select(egs, job.output_name, tally)):
        tally.remarks.update(
            f"the egs have the input {name!r}, which the model lacks; were they made for another?"
            for name in job.model.unused_inputs(eg)
        )
        yield from _pair(eg, outputs, tally)


def _select(egs: Iterable[ChainExample], name: str | None, tally: Tally) -> Iterator[ChainExample]:
    for eg in egs:
        tally.num_egs += 1
        if name is None and eg.supervisions:
            yield eg
        elif name in eg.supervisions:
            times = {other: t for other, t in eg.output_times.items() if other == name}
            yield replace(eg, supervisions={name: eg.supervisions[name]}, output_times=times)
        else:
            tally.skipped.append(eg.key)


def _pair(eg: ChainExample, outputs: Outputs, tally: Tally) -> Iterator[Item]:
    if not outputs:
        tally.missing.append(eg.key)
        return
    names = [name for name in eg.supervisions if name in outputs]
    tally.skipped += [f"{eg.key}/{name}" for name in eg.supervisions if name not in outputs]
    for name in names:
        key = eg.key if len(names) == 1 else f"{eg.key}/{name}"
        item = Item(key, name, eg.supervisions[name], outputs[name], outputs.get(f"{name}-xent"))
        _, frames, pdfs = item.output.shape
        if name in eg.output_times and frames != len(eg.output_times[name]):
            raise ValueError(
                f"eg {key!r} has {len(eg.output_times[name])} frames in each sequence, "
                f"but its output has {frames}"
            )
        if item.xent_output is not None and item.xent_output.shape != item.output.shape:
            raise ValueError(
                f"the xent output for {key!r} has shape {item.xent_output.shape}, "
                f"but the output has {item.output.shape}"
            )
        if pdfs != eg.num_pdfs.get(name, pdfs):
            tally.remarks.add(
                f"the egs were made for {eg.num_pdfs[name]} pdfs, but {name!r} has {pdfs} columns"
            )
        if frames:
            yield item
        else:
            tally.skipped.append(key)


def _score_batch(job: Job, batch: Batch, tally: Tally, writers: Writers) -> None:
    outputs = batch.outputs()
    first = batch.items[0]
    try:
        sup = batch.supervision()
        result = tally.scorer.add(
            sup,
            outputs,
            batch.xent_outputs(),
            name=first.name,
            deriv=writers.derivs is not None,
        )
    except ValueError as error:
        raise ValueError(f"in the batch that starts at {first.key!r}: {error}") from None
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
        for key, frames, num, den, status in zip(
            keys, batch.lengths, result.num_logprob, result.den_logprob, result.status, strict=True
        ):
            writers.sequence(SequenceScore(key, frames, float(num), float(den), Status(status)))
    if writers.derivs and result.deriv is not None:
        _write_matrices(batch, result.deriv, writers.derivs)
    if writers.den_posteriors:
        posteriors = denominator_forward_backward(
            job.den,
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
