"""Kaldi's normalization.fst."""

import numpy as np

from chaincore import DenominatorGraph
from chaincore._arrays import ARC_DTYPE
from chaincore._fst import Fst, FstLike, kaldifst, to_openfst


def make_normalization_fst(den_fst: FstLike) -> Fst:
    """Make the `normalization.fst` that Kaldi's chain-make-den-fst writes beside a `den.fst`.

    Args:
        den_fst: the denominator, as anything that `Fst.read` takes.

    Returns:
        The denominator as a chunk sees it: entered at any state, by its initial probability, and
        left at any state, at no cost.

    Raises:
        FormatError: if the file is damaged.
        ValueError: if the graph is empty, or has epsilon arcs.
    """
    den = Fst.read(den_fst)
    initial_probs = DenominatorGraph(den).initial_probs
    start = den.num_states
    (reached,) = np.nonzero(initial_probs)
    entries = np.zeros(len(reached), ARC_DTYPE)
    entries["src"], entries["dst"] = start, reached
    entries["cost"] = -np.log(initial_probs[reached])
    arcs = np.concatenate([den.arcs, entries])
    graph = to_openfst(Fst.from_arcs(arcs, dict.fromkeys(range(start), 0.0), start=start))
    # Of the entries that now share a label and a state, this keeps the cheapest, as Kaldi does.
    kaldifst.rmepsilon(graph)
    kaldifst.arcsort(graph)
    return Fst.read(graph)
