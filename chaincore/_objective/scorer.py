"""Running totals of the objective, as nnet3-chain-compute-prob keeps them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chaincore._checks import check_type
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.execution import backend_for
from chaincore._objective.options import ChainOptions
from chaincore._objective.results import ChainResult
from chaincore._objective.status import Status
from chaincore._objective.supervision import Supervision
from chaincore._objective.totals import score_batch
from chaincore._objective.warnings import describe_failures, describe_positive_objective, warn
from chaincore._pickling import PicklesAsArguments, State, contents_of


@dataclass(frozen=True, kw_only=True)
class ChainTotals(PicklesAsArguments):
    """The objective of one output, summed over batches. Totals add with `+` and `sum`.

    Attributes:
        tot_like: The weighted sum of numerator minus denominator log-probabilities. A failed
            sequence adds -10 a frame.
        tot_l2_term: The L2 penalty, which is at most 0.
        tot_weight: The weighted number of frames.
        tot_out_of_range_term: The penalty on outputs beyond +-30, which is at most 0.
        num_sequences: How many sequences were added, failed ones included.
        num_failed: How many of them failed.
    """

    tot_like: float = 0.0
    tot_l2_term: float = 0.0
    tot_weight: float = 0.0
    tot_out_of_range_term: float = 0.0
    num_sequences: int = 0
    num_failed: int = 0

    @property
    def log_prob(self) -> float:
        """The log-probability per frame, as in Kaldi's logs. NaN if there are no frames."""
        return self.tot_like / self.tot_weight if self.tot_weight else math.nan

    @property
    def l2(self) -> float:
        """The L2 penalty per frame. NaN if there are no frames."""
        return self.tot_l2_term / self.tot_weight if self.tot_weight else math.nan

    def __add__(self, other: "ChainTotals") -> "ChainTotals":
        if not isinstance(other, ChainTotals):
            return NotImplemented
        return ChainTotals(**{name: own + vars(other)[name] for name, own in vars(self).items()})

    def __radd__(self, other: int) -> "ChainTotals":
        return self if other == 0 else NotImplemented


class ChainScorer(PicklesAsArguments):
    """Scores batch after batch and keeps running totals, as `nnet3-chain-compute-prob` does.

    `str(scorer)` gives the lines of Kaldi's log. Use a scorer from one thread at a time.

    Args:
        opts: The objective's settings.
        den: The denominator graph.
        num_threads: How many threads each batch may use. None means OpenMP's default.
        device: "cpu", "cuda" or "cuda:N".

    Attributes:
        totals: The `ChainTotals` so far, for each output name.

    Raises:
        TypeError: `opts` or `den` is of another class.
    """

    def __init__(
        self,
        opts: ChainOptions,
        den: DenominatorGraph,
        *,
        num_threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        check_type("opts", opts, ChainOptions)
        check_type("den", den, DenominatorGraph)
        self.totals: dict[str, ChainTotals] = {}
        self._opts = opts
        self._den = den
        self._num_threads = num_threads
        self._device = device

    def add(
        self,
        sup: Supervision,
        output: ArrayLike,
        xent_output: ArrayLike | None = None,
        *,
        name: str = "output",
        deriv: bool = False,
    ) -> ChainResult:
        """Scores a batch, and adds it to `totals[name]`.

        Args:
            sup: The batch's numerators.
            output: (batch, frames, pdfs), or (frames * batch, pdfs) in Kaldi's row order.
            xent_output: The cross-entropy branch's log-probabilities, shaped as `output`. Their
                objective is added to `totals[name + "-xent"]`. A NaN fails its sequence alone.
            name: The output's name.
            deriv: Whether the result should hold the derivative.

        Returns:
            The result of this batch alone.

        Raises:
            ValueError: The outputs do not fit each other, the supervision or the denominator.

        Warns:
            ChainWarning: Some sequences failed, or the objective is positive.
        """
        if xent_output is not None and np.shape(xent_output) != np.shape(output):
            raise ValueError(
                f"xent_output has shape {tuple(np.shape(xent_output))}, "
                f"but output has {tuple(np.shape(output))}"
            )
        with backend_for(self._device, self._num_threads, None) as backend:
            result, xent = score_batch(
                backend, self._opts, self._den, sup, output, deriv, False, xent_output
            )
        warn(describe_failures(result.status), describe_positive_objective(self._opts, sup, result))
        counts = ChainTotals(
            tot_weight=result.tot_weight,
            num_sequences=len(sup),
            num_failed=int(np.count_nonzero(result.status != Status.OK)),
        )
        if xent_output is not None:
            self.merge({f"{name}-xent": replace(counts, tot_like=xent)})
        totals = replace(
            counts,
            tot_like=result.tot_like,
            tot_l2_term=result.tot_l2_term,
            tot_out_of_range_term=result.tot_out_of_range_term,
        )
        self.merge({name: totals})
        return result

    def merge(self, other: "ChainScorer | Mapping[str, ChainTotals]") -> None:
        """Adds the totals of another scorer, such as another worker's, to this one's.

        Args:
            other: A scorer, or its `totals`.
        """
        for name, more in (other.totals if isinstance(other, ChainScorer) else other).items():
            self.totals[name] = self.totals.get(name, ChainTotals()) + more

    def __str__(self) -> str:
        return "\n".join(_log_line(name, totals) for name, totals in self.totals.items())

    def _arguments(self) -> dict[str, Any]:
        return {
            "opts": self._opts,
            "den": self._den,
            "num_threads": self._num_threads,
            "device": self._device,
            "totals": self.totals,
        }

    def __setstate__(self, state: State) -> None:
        arguments = contents_of(state, self)
        totals = arguments.pop("totals")
        ChainScorer.__init__(self, **arguments)
        self.merge(totals)


def _log_line(name: str, totals: ChainTotals) -> str:
    figure = f"{totals.log_prob:g}"
    if totals.tot_l2_term != 0:
        figure += f" + {totals.l2:g} = {totals.log_prob + totals.l2:g}"
    frames = f"{totals.tot_weight:.2f}".rstrip("0").rstrip(".")
    return f"Overall log-probability for '{name}' is {figure} per frame, over {frames} frames."
