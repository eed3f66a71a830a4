"""The computations that are timed. They use only what every release of chaincore has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import chaincore as cc
from bench import synthetic

CHUNK_LEAK, L2 = 0.1, 5e-5
WORKS = ("denominator", "objective", "forward", "numerator", "ctc-numerator")
MADE_GRAPHS: dict[str, Callable[[], cc.Fst]] = {
    "production": synthetic.ngram_denominator,
    "large": synthetic.large_denominator,
    "random-labels": lambda: synthetic.with_random_labels(synthetic.ngram_denominator()),
    "ctc-bigram": synthetic.ctc_bigram,
    "utterance": lambda: synthetic.looping_numerator(np.random.default_rng(0), 450, 84),
}
CTC_TOKENS = 500


def read_graph(graph: str) -> cc.Fst:
    return MADE_GRAPHS[graph]() if graph in MADE_GRAPHS else cc.Fst.read(graph)


@dataclass(frozen=True)
class Case:
    work: str
    graph: str  # a file or one of MADE_GRAPHS; for "ctc-numerator", a number of labels
    batch: int
    frames: int
    leak: float = CHUNK_LEAK
    peaked: bool = False

    def __str__(self) -> str:
        graph = Path(self.graph).name.removesuffix(".fst")
        return f"{self.work}, {graph}, {self.batch} x {self.frames}" + ", peaked" * self.peaked


class Computation:
    """A case's seeded inputs, and chaincore's call on them."""

    def __init__(self, case: Case) -> None:
        self.case = case
        shape = case.batch, case.frames
        if case.work == "ctc-numerator":
            self.y = synthetic.random_outputs(*shape, CTC_TOKENS + 1)
            self.y -= np.log(np.exp(self.y).sum(2, keepdims=True))
        elif case.peaked:
            self.y = synthetic.peaked_outputs(self.fst, *shape)
        else:
            self.y = synthetic.random_outputs(*shape, int(self.fst.arcs["label"].max()))

    @cached_property
    def fst(self) -> cc.Fst:
        return read_graph(self.case.graph)

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        shape = self.case.batch, int(self.case.graph)
        return np.random.default_rng(1).integers(1, CTC_TOKENS + 1, shape)

    @cached_property
    def numerators(self) -> list[cc.Fst]:
        batch, frames, pdfs = self.y.shape
        if self.case.work == "ctc-numerator":
            return [synthetic.ctc_numerator(labels) for labels in self.labels.tolist()]
        if self.case.work == "numerator":
            return [self.fst] * batch
        rng = np.random.default_rng(1)
        return [synthetic.lattice_numerator(rng, frames, pdfs) for _ in range(batch)]

    @cached_property
    def _den(self) -> cc.DenominatorGraph:
        return cc.DenominatorGraph(self.fst)

    @cached_property
    def _sup(self) -> cc.Supervision:
        return cc.Supervision(self.numerators)

    def __call__(self, threads: int) -> tuple[float, list[Any]]:
        """The log-probability and the derivatives."""
        work, leak = self.case.work, self.case.leak
        if work == "objective":
            opts = cc.ChainOptions(l2_regularize=L2, leaky_hmm_coefficient=leak)
            whole = cc.compute_chain_objf_and_deriv(
                opts, self._den, self._sup, self.y, xent_deriv=True, num_threads=threads
            )
            return whole.tot_like, [whole.deriv, whole.xent_deriv]
        if work.endswith("numerator"):
            result = cc.numerator_forward_backward(self._sup, self.y, num_threads=threads)
        else:
            result = cc.denominator_forward_backward(
                self._den,
                self.y,
                leaky_hmm_coefficient=leak,
                posteriors=work != "forward",
                num_threads=threads,
            )
        return result.logprob.sum(), [result.posteriors] * (work != "forward")
