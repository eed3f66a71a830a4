"""The calls into the core, for NumPy, PyTorch and JAX alike.

Outputs and derivatives are (batch, frames, pdfs) arrays of the backend's kind, and so are the
(batch,) results. A derivative is filled in, or is None if it is not wanted.
"""

from typing import Any, NamedTuple

from chaincore._arrays import Ints
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.execution import Backend
from chaincore._objective.options import ChainOptions
from chaincore._objective.supervision import SupervisionArrays


class Sequences(NamedTuple):
    """What each sequence scored: C++'s SequenceObjective, field for field."""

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


def chain_objective(
    backend: Backend,
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: SupervisionArrays,
    nnet_output: Any,
    deriv: Any,
    xent_deriv: Any,
) -> tuple[Sequences, dict[str, float]]:
    """Returns each sequence's scores and, on a backend that waits for them, the batch's totals."""
    calls, execution, graph_of = backend
    fields = calls.compute_chain_objf_and_deriv(
        opts._for_core(), graph_of(den), sup, nnet_output, deriv, xent_deriv, execution
    )
    like, l2_term, out_of_range_term = fields.pop("terms")
    num_logprob, den_logprob, status = map(fields.pop, ("num_logprob", "den_logprob", "status"))
    return Sequences(num_logprob, den_logprob, like, l2_term, out_of_range_term, status), fields


def denominator(
    backend: Backend,
    opts: ChainOptions,
    den: DenominatorGraph,
    nnet_output: Any,
    lengths: Ints,
    posteriors: Any,
) -> tuple[Any, Any]:
    """Returns each sequence's denominator log-probability and status."""
    calls, execution, graph_of = backend
    logprob, status = calls.denominator_forward_backward(
        graph_of(den), nnet_output, lengths, opts._for_core(), posteriors, execution
    )
    return logprob, status


def numerator(
    backend: Backend, sup: SupervisionArrays, nnet_output: Any, posteriors: Any
) -> tuple[Any, Any]:
    """Returns each sequence's numerator log-probability and status."""
    calls, execution, _ = backend
    logprob, status = calls.numerator_forward_backward(sup, nnet_output, posteriors, execution)
    return logprob, status
