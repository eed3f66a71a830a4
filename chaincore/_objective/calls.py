"""The calls into the core and their typed results, for every device and framework.

Outputs and derivatives are (batch, frames, pdfs) arrays of the backend's kind, and so are the
(batch,) results. A derivative is filled in, or is None if it is not wanted.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from chaincore import _core
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.options import ChainOptions
from chaincore._objective.supervision import SupervisionArrays
from chaincore._objective.tokens import TokenPosteriors, TokenTargets


class Scores(NamedTuple):
    """What each sequence scored under one graph: C++'s SequenceScore."""

    logprob: Any
    status: Any


class Sequences(NamedTuple):
    """What each sequence scored under both: C++'s SequenceObjective."""

    num_logprob: Any
    den_logprob: Any
    like: Any
    l2_term: Any
    out_of_range_term: Any
    status: Any

    @property
    def objective(self) -> Any:
        """What `deriv` is the derivative of."""
        return self.like + self.l2_term + self.out_of_range_term


Result = TypeVar("Result", Scores, Sequences)
# How the core lays out one sequence's result, in the memory of any device.
RECORDS: dict[type, np.dtype[np.void]] = {
    Scores: _core.SCORE_DTYPE,
    Sequences: _core.OBJECTIVE_DTYPE,
}


class Backend(ABC):
    """One device. The bindings of all devices take the same arguments."""

    @abstractmethod
    def graph_of(self, den: DenominatorGraph) -> Any:
        """Returns the graph as this device's bindings take it."""

    @abstractmethod
    def run(self, name: str, *arguments: Any) -> Any:
        """Calls the binding of that name."""

    @abstractmethod
    def score(self, kind: type[Result], batch: int, name: str, *arguments: Any) -> Result:
        """Calls a binding that gives a record for each sequence."""

    def chain_objective(
        self,
        opts: ChainOptions,
        den: DenominatorGraph,
        sup: SupervisionArrays,
        nnet_output: Any,
        deriv: Any,
        xent_deriv: Any,
    ) -> Sequences:
        arguments = opts._for_core(den), self.graph_of(den), sup, nnet_output, deriv, xent_deriv
        return self.score(Sequences, len(nnet_output), "compute_chain_objf_and_deriv", *arguments)

    def denominator(
        self,
        opts: ChainOptions,
        den: DenominatorGraph,
        nnet_output: Any,
        lengths: Any,
        posteriors: Any,
    ) -> Scores:
        arguments = self.graph_of(den), nnet_output, lengths, opts._for_core(den), posteriors
        return self.score(Scores, len(nnet_output), "denominator_forward_backward", *arguments)

    def numerator(self, sup: SupervisionArrays, nnet_output: Any, posteriors: Any) -> Scores:
        arguments = sup, nnet_output, posteriors
        return self.score(Scores, len(nnet_output), "numerator_forward_backward", *arguments)

    def score_tokens(
        self,
        targets: TokenTargets,
        den: DenominatorGraph | None,
        nnet_output: Any,
        posteriors: TokenPosteriors,
    ) -> Sequences:
        """With no denominator, this is CTC."""
        arguments = *targets, None if den is None else self.graph_of(den), nnet_output, *posteriors
        return self.score(Sequences, len(nnet_output), "score_tokens", *arguments)

    def write_token_gradient(self, posteriors: TokenPosteriors, scales: Any, gradient: Any) -> None:
        """Sets each sequence's gradient to its scale times that of its loss."""
        self.run("write_token_gradient", *posteriors, scales, gradient)
