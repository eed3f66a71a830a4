"""k2's graphs in OpenFst's terms, without importing k2."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._arrays import ARC_DTYPE, Ints


def convert_k2(fsa: Any) -> tuple[NDArray[np.void], dict[int, float]]:
    """The arcs and the finals of `Fst.from_arcs`."""
    arcs = _arc_table(fsa).copy().view(ARC_DTYPE)[:, 0]
    arcs["cost"] *= -1
    is_final = arcs["label"] == -1
    finals: dict[int, float] = {}
    for state, _, _, cost in arcs[is_final].tolist():
        finals[state] = -np.logaddexp(-finals[state], -cost) if state in finals else cost
    arcs["label"] += 1
    return arcs[~is_final], finals


def _arc_table(fsa: Any) -> Ints:
    """(arcs, 4): source, destination, label, and the bits of a float32 score."""
    fields = fsa.as_dict() if hasattr(fsa, "as_dict") else fsa
    if not isinstance(fields, Mapping) or "arcs" not in fields:
        raise TypeError(f"expected a k2.Fsa or its as_dict(), not {type(fsa).__name__}")
    arcs = fields["arcs"]
    table = np.asarray(arcs.cpu() if hasattr(arcs, "cpu") else arcs)
    if table.ndim == 1:
        raise ValueError("expected one k2 graph, not an FsaVec: convert each fsas[i]")
    if table.dtype != np.int32 or table.shape[1:] != (4,):
        raise ValueError(f"k2's arcs are (arcs, 4) int32, not {table.shape} {table.dtype}")
    if (table[:, 2] < -1).any():
        raise ValueError(f"a k2 label is a pdf or -1, not {table[:, 2].min()}")
    return table
