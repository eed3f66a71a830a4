"""Kaldi's normalization.fst."""

import numpy as np

from chaincore import DenominatorGraph
from chaincore._fst import Fst, FstLike, remove_epsilons, sort_arcs
from chaincore._graphs.arcs import fst_of_groups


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
    arcs, start = den.arcs, den.num_states
    if not arcs["label"].all():
        raise ValueError(
            "den_fst has epsilon arcs, as that of max_ngrams does, and Kaldi's graphs have none"
        )
    initial_probs = DenominatorGraph(den).initial_probs
    (reached,) = np.nonzero(initial_probs)
    graph = fst_of_groups(
        np.append(np.zeros(start), np.inf),
        (arcs["src"], arcs["dst"], arcs["label"], arcs["cost"]),
        (start, reached, 0, -np.log(initial_probs[reached])),
        start=start,
    )
    # Of the entries that now share a label and a state, this keeps the cheapest, as Kaldi does.
    return sort_arcs(remove_epsilons(graph), by="input")
