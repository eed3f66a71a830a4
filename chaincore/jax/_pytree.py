"""How chaincore's objects cross `jit`: a supervision as padded arrays, the rest as constants."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from numpy.typing import NDArray

from chaincore._arrays import as_lengths
from chaincore._objective import (
    ChainOptions,
    DenominatorGraph,
    Supervision,
    SupervisionArrays,
    deriv_weight_counts,
    deriv_weight_matrix,
    flatten,
)

_SMALLEST_CAPACITY = 256
_UNLIMITED = np.iinfo(np.int32).max


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class PaddedSupervision:
    """What a Supervision becomes inside a transformation.

    The batch is each array's first axis. The second is one capacity for arcs, states and frames
    alike, a power of two, so that few shapes occur and `jit` seldom traces again.
    """

    # (batch, capacity)
    sources: Any
    destinations: Any
    pdfs: Any
    costs: Any
    final_costs: Any
    deriv_weights: Any
    # (batch,)
    num_arcs: Any
    num_states: Any
    num_deriv_weights: Any
    starts: Any
    weights: Any
    lengths: Any  # or None

    @classmethod
    def pad(cls, sup: Supervision) -> PaddedSupervision:
        flat = flatten(sup, 0)
        num_arcs, num_states = np.diff(flat.arc_offsets), np.diff(flat.state_offsets)
        given = [_UNLIMITED if count is None else count for count in deriv_weight_counts(sup)]
        largest = max([_SMALLEST_CAPACITY, *num_arcs, *num_states, *set(given) - {_UNLIMITED}])
        capacity = 1 << int(largest - 1).bit_length()

        def pad(values: NDArray[Any], counts: NDArray[np.int32]) -> NDArray[Any]:
            rows = np.zeros((len(sup), capacity), values.dtype)
            rows[np.arange(capacity) < counts[:, None]] = values
            return rows

        return cls(
            sources=pad(flat.sources, num_arcs),
            destinations=pad(flat.destinations, num_arcs),
            pdfs=pad(flat.pdfs, num_arcs),
            costs=pad(flat.costs, num_arcs),
            final_costs=pad(flat.final_costs, num_states),
            deriv_weights=deriv_weight_matrix(sup, capacity),
            num_arcs=num_arcs,
            num_states=num_states,
            num_deriv_weights=np.array(given, np.int32),
            starts=flat.starts,
            weights=sup.weights,
            lengths=sup.lengths,
        )

    def unpad(self, frames: int) -> SupervisionArrays:
        """Returns what the core takes, on the host. With no lengths, each sequence has `frames`."""
        host = jax.tree.map(np.array, self)
        lengths = np.full(len(self), frames) if host.lengths is None else host.lengths
        for b in np.flatnonzero(lengths > host.num_deriv_weights):
            raise ValueError(
                f"lengths[{b}] is {lengths[b]}, but deriv_weights[{b}] has "
                f"{host.num_deriv_weights[b]}"
            )
        columns = np.arange(host.costs.shape[1])
        is_arc, is_state = columns < host.num_arcs[:, None], columns < host.num_states[:, None]
        return SupervisionArrays(
            state_offsets=np.cumsum([0, *host.num_states], dtype=np.int32),
            arc_offsets=np.cumsum([0, *host.num_arcs], dtype=np.int32),
            sources=host.sources[is_arc],
            destinations=host.destinations[is_arc],
            pdfs=host.pdfs[is_arc],
            costs=host.costs[is_arc],
            final_costs=host.final_costs[is_state],
            starts=host.starts,
            lengths=as_lengths(lengths),
            weights=host.weights,
        )

    def with_lengths(self, lengths: ArrayLike | None) -> PaddedSupervision:
        return replace(self, lengths=None if lengths is None else jnp.asarray(lengths))

    def __len__(self) -> int:
        return len(self.starts)


jax.tree_util.register_pytree_node(
    Supervision,
    lambda sup: (tuple(vars(PaddedSupervision.pad(sup)).values()), None),
    lambda _, arrays: PaddedSupervision(*arrays),  # type: ignore[arg-type, return-value]
)
jax.tree_util.register_static(ChainOptions)
jax.tree_util.register_static(DenominatorGraph)
