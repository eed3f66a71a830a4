"""The denominator, compiled for the kernels."""

import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from chaincore import _core
from chaincore._arrays import read_only
from chaincore._errors import ChainWarning
from chaincore._fst import Fst, FstLike
from chaincore._pickling import PicklesAsArguments

Boundary = Literal["chunk", "utterance"]


class DenominatorGraph(PicklesAsArguments):
    """The graph of all transcripts, such as Kaldi's `den.fst`, compiled for scoring.

    It is immutable, safe to share between threads, and can be pickled.

    Args:
        fst_like: Anything that `Fst.read` takes. Its labels are pdf-id + 1. Epsilon arcs (label 0)
            take no frame, and the graph means what it would with them removed.
        boundary: With "chunk", as in Kaldi, paths start from `initial_probs` and end anywhere.
            With "utterance", as in PyChain and k2, they go from the start state to a final state.

    Raises:
        FormatError: The file is damaged, or is not an FST.
        ValueError: The graph is empty, its epsilon arcs form a cycle, or `boundary` is unknown.

    Warns:
        ChainWarning: `boundary` is "chunk", and the graph looks like a `normalization.fst`.
    """

    __slots__ = ("__weakref__", "_boundary", "_compiled", "_fst", "_is_ctc")

    def __init__(self, fst_like: FstLike, *, boundary: Boundary = "chunk") -> None:
        if boundary not in ("chunk", "utterance"):
            raise ValueError(f"boundary must be 'chunk' or 'utterance', not {boundary!r}")
        self._fst = fst = Fst.read(fst_like)
        self._boundary = boundary
        self._compiled = _core.DenominatorGraph(
            (fst.start, fst.arcs, fst.final_costs), boundary == "utterance"
        )
        self._is_ctc = boundary == "utterance" and _has_ctc_topology(fst)
        if boundary == "chunk" and _is_normalization_fst(fst):
            warnings.warn(
                "this graph looks like a normalization.fst, which gives a plausible but wrong "
                "objective here; pass den.fst, or boundary='utterance' as PyChain does",
                ChainWarning,
                stacklevel=2,
            )

    @property
    def num_states(self) -> int:
        """The number of states in the FST."""
        return self._fst.num_states

    @property
    def num_arcs(self) -> int:
        """The number of arcs in the FST."""
        return self._fst.num_arcs

    @property
    def num_pdfs(self) -> int:
        """The number of columns that a network's output needs, which is the largest label."""
        return self._compiled.num_pdfs

    @property
    def initial_probs(self) -> NDArray[np.float64]:
        """(num_states,) probabilities: where a chunk starts, and where the leak's mass goes."""
        return read_only(self._compiled.initial_probs())

    @property
    def boundary(self) -> Boundary:
        """Where paths start and end: "chunk" or "utterance", as given to the constructor."""
        return self._boundary

    @property
    def is_ctc(self) -> bool:
        """Whether this is a graph of whole utterances in CTC's topology, and so is not clamped.

        In such a graph every label may be repeated, and some label, the blank, at no cost.
        """
        return self._is_ctc

    def __repr__(self) -> str:
        return (
            f"<DenominatorGraph: {self.num_states} states, {self.num_arcs} arcs, "
            f"{self.num_pdfs} pdfs, boundary={self.boundary!r}>"
        )

    def _arguments(self) -> dict[str, Any]:
        return {"fst_like": self._fst, "boundary": self._boundary}


def _has_ctc_topology(fst: Fst) -> bool:
    """Kaldi's topologies charge for a self-loop, and chain's give it a pdf of its own."""
    arcs = fst.arcs
    is_labelled = arcs["label"] != 0
    is_loop = is_labelled & (arcs["src"] == arcs["dst"])
    if not (arcs["cost"][is_loop] == 0).any():
        return False
    arrivals = arcs["dst"].astype(np.int64) << 32 | arcs["label"]
    loops = np.sort(arrivals[is_loop])
    nearest = loops.take(loops.searchsorted(arrivals), mode="clip")
    return bool((nearest == arrivals)[is_labelled].all())


def _is_normalization_fst(fst: Fst) -> bool:
    return bool(
        not (fst.arcs["dst"] == fst.start).any()
        and (fst.arcs["src"] == fst.start).sum() >= fst.num_states
        and not np.delete(fst.final_costs, fst.start).any()
    )
