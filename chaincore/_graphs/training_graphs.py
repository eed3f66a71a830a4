"""Numerators for fine-tuning on a Kaldi set-up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from chaincore import Supervision
from chaincore._fst import Fst, FstLike, compose, input_side, remove_epsilons, sort_arcs
from chaincore._graphs.arcs import with_arcs
from chaincore._lexicon import map_utterances
from chaincore._pickling import PicklesAsArguments

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from chaincore._nnet3 import TransitionModel


class TrainingGraphConverter(PicklesAsArguments):
    """Turns the graphs of Kaldi's compile-train-graphs into the numerators of its e2e egs.

    Use them with the set-up's `den.fst` and the chunk boundary. It pickles for workers.

    Args:
        transition_model: from `chaincore.kaldi.read_transition_model`.
        normalization_fst: the set-up's `normalization.fst`, FST-like.
    """

    def __init__(self, transition_model: TransitionModel, normalization_fst: FstLike) -> None:
        self._model = transition_model
        self._normalization = sort_arcs(input_side(Fst.read(normalization_fst)), by="input")
        largest = self._normalization.arcs["label"].max(initial=0)
        if largest > transition_model.num_pdfs:
            raise ValueError(
                f"normalization_fst has {largest} pdfs, but transition_model has "
                f"{transition_model.num_pdfs}; they must come from one set-up"
            )

    def supervision(
        self,
        training_graphs: Iterable[FstLike] | Mapping[Any, FstLike],
        lengths: ArrayLike | None = None,
    ) -> Supervision:
        """Convert a batch of training graphs into numerators.

        Args:
            training_graphs: FSTs whose labels are transition-ids. Give {utterance id: graph} to
                have errors name the utterance.
            lengths: (batch,), in output frames.

        Returns:
            A supervision with one sequence for each graph, in their order.

        Raises:
            ValueError: if a graph has a transition-id that the model lacks, or has no path that
                the normalization FST allows.
        """
        numerators = map_utterances(self._numerator, training_graphs, "training_graphs")
        return Supervision(list(numerators), lengths)

    def _numerator(self, training_graph: FstLike) -> Fst:
        graph = Fst.read(training_graph)
        labels, pdf_ids = graph.arcs["label"], self._model.pdf_ids
        largest = labels.max(initial=0)
        if largest >= len(pdf_ids):
            raise ValueError(
                f"the graph has the transition-id {largest}, but the transition model's last is "
                f"{len(pdf_ids) - 1}"
            )
        if largest == 0:
            raise ValueError("the graph has no transition-id")
        pdf_graph = with_arcs(graph, label=pdf_ids[labels] + 1)  # epsilon has the pdf -1
        numerator = compose(remove_epsilons(pdf_graph), self._normalization)
        if numerator.num_states == 0:
            raise ValueError(
                "normalization_fst allows none of the graph's paths: its phone LM has not seen "
                "one of the transcript's n-grams, or it comes from another tree"
            )
        return input_side(numerator)

    def _arguments(self) -> dict[str, Any]:
        return {"transition_model": self._model, "normalization_fst": self._normalization}
