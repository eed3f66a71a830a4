"""Builds graphs from whole arrays of arcs."""

import numpy as np
from numpy.typing import ArrayLike

from chaincore._arrays import ARC_DTYPE
from chaincore._fst import Fst, fst_of_arrays

Group = tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike]  # src, dst, label and cost; broadcast


def arcs_of(group: Group) -> np.ndarray:
    arcs = np.empty(np.broadcast(*group).size, ARC_DTYPE)
    arcs["src"], arcs["dst"], arcs["label"], arcs["cost"] = group
    return arcs


def fst_of_groups(final_costs: ArrayLike, *groups: Group, start: int = 0) -> Fst:
    """`final_costs` has one for each state. A state's arcs come in the order of the groups."""
    arcs = np.concatenate(list(map(arcs_of, groups)))
    arcs = arcs[np.argsort(arcs["src"], kind="stable")]
    return fst_of_arrays(start, arcs, np.array(final_costs, np.float32))


def with_arcs(fst: Fst, final_costs: ArrayLike | None = None, **fields: ArrayLike) -> Fst:
    """An acceptor of the same shape, with other labels or costs."""
    arcs = fst.arcs.copy()
    for name, values in fields.items():
        arcs[name] = values
    finals = fst.final_costs if final_costs is None else np.array(final_costs, np.float32)
    return fst_of_arrays(fst.start, arcs, finals)
