"""Builds the denominator and the numerators, weighted by a phone LM, by a den.fst or by nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaincore._arrays import ARC_DTYPE
from chaincore._fst import Fst, OpenFst, kaldifst, to_openfst
from chaincore._lexicon import Slot, Symbol, Units
from chaincore.prepare._backoff import Backoff
from chaincore.prepare._description import Recipe
from chaincore.prepare._numerator import describe_dead_end, transcript_acceptor, with_ngram_costs
from chaincore.prepare._phone_pairs import pairs_of_arcs
from chaincore.prepare._topology import expand_to_frames

_BACK_OFF = (
    "give unseen='backoff' to score it all the same, or estimate the graphs with this transcript "
    "too, or with smoothing above 0"
)
_EMPTY_TRANSCRIPT = (
    "the transcript is empty, and in the chain topology every frame needs a phone: "
    "leave the utterance out, or estimate the graphs with `silence`"
)


@dataclass(frozen=True)
class GraphBuilder:
    """With no LM, every transcript has a path, and the only weights are the topology's."""

    units: Units

    def denominator(self) -> Fst | None:
        """In CTC any column may follow any other, at no cost, so one state is enough."""
        if self.units.topology != "ctc":
            return None
        arcs = np.zeros(self.units.num_pdfs, ARC_DTYPE)
        arcs["label"] = np.arange(1, self.units.num_pdfs + 1)
        return Fst.from_arcs(arcs, {0: 0.0})

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        self._check_has_frames(slots)
        weighted = with_ngram_costs(transcript_acceptor(slots), lambda history, label: 0, order=1)
        return Fst.read(expand_to_frames(self.units, *weighted))

    def _is_frameless(self, slots: Sequence[Slot]) -> bool:
        return not slots and self.units.topology == "chain"

    def _check_has_frames(self, slots: Sequence[Slot]) -> None:
        if self._is_frameless(slots):
            raise ValueError(_EMPTY_TRANSCRIPT)


@dataclass(frozen=True)
class PhoneLmBuilder(GraphBuilder):
    phones: Sequence[Symbol]
    phone_lm: Fst
    order: int

    def denominator(self) -> Fst:
        return Fst.read(self._pdfs_to_phones)

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        acceptor = transcript_acceptor(slots)
        numerator = kaldifst.compose(self._pdfs_to_phones, acceptor)
        if numerator.num_states == 0 and not backoff:
            ngram = describe_dead_end(slots, self.phone_lm, self.phones, self.order)
            raise ValueError(
                f"the phone LM has never seen the n-gram {ngram}, so the transcript has no path; "
                + (_EMPTY_TRANSCRIPT if self._is_frameless(slots) else _BACK_OFF)
            )
        self._check_has_frames(slots)
        if numerator.num_states == 0:
            weighted = with_ngram_costs(acceptor, self._backoff.cost, self.order)
            numerator = expand_to_frames(self.units, *weighted)
        return Fst.read(numerator)

    @cached_property
    def _pdfs_to_phones(self) -> OpenFst:
        """Its input side is the denominator.

        A numerator is the part with a transcript's phones on the output side, so the two have the
        same weights, to the bit.
        """
        pairs, _ = pairs_of_arcs(self.phone_lm)
        graph = expand_to_frames(self.units, to_openfst(self.phone_lm), pairs)
        kaldifst.arcsort(graph, sort_type="olabel")
        return graph

    @cached_property
    def _backoff(self) -> Backoff:
        return Backoff(self.phone_lm)


@dataclass(frozen=True)
class DenFstBuilder(GraphBuilder):
    """A Kaldi model's own den.fst, whose weights are its phone LM's, rounded to about 0.01."""

    den_fst: Fst
    for_unseen: PhoneLmBuilder | None  # not every model is published with its phone LM

    def denominator(self) -> Fst:
        return self.den_fst

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        allowed = super().numerator(slots, backoff=backoff)
        arcs = allowed.arcs.copy()
        arcs["cost"] = 0
        finals = dict.fromkeys(allowed.finals, 0.0)
        acceptor = to_openfst(Fst.from_arcs(arcs, finals, start=allowed.start))
        kaldifst.determinize_star(acceptor)  # so that no path of den.fst is counted twice
        numerator = kaldifst.compose(acceptor, self._sorted_den_fst, match_side="right")
        if numerator.num_states > 0:
            return Fst.read(numerator)
        if self.for_unseen is None:
            raise ValueError(
                "the model's den.fst has no path for the transcript, and its folder had no "
                "phone_lm.fst to back off in; call reestimate with the training transcripts, "
                "after which unseen='backoff' scores any other"
            )
        return self.for_unseen.numerator(slots, backoff=backoff)

    @cached_property
    def _sorted_den_fst(self) -> OpenFst:
        graph = to_openfst(self.den_fst)
        kaldifst.arcsort(graph)
        return graph


def choose_builder(
    units: Units, recipe: Recipe, phone_lm: Fst | None, den_fst: Fst | None
) -> GraphBuilder:
    by_lm = None
    if phone_lm is not None:
        by_lm = PhoneLmBuilder(units, recipe.speller.phones, phone_lm, recipe.options.order)
    if den_fst is not None:
        return DenFstBuilder(units, den_fst, by_lm)
    return by_lm or GraphBuilder(units)
