"""Builds the denominator and the numerators, weighted by a phone LM, by a den.fst or by nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaincore._fst import Fst, compose, determinize, input_side, sort_arcs
from chaincore._graphs.arcs import fst_of_groups, with_arcs
from chaincore._graphs.backoff import Backoff
from chaincore._graphs.bigram import chain_denominator, ctc_denominator
from chaincore._graphs.description import Recipe
from chaincore._graphs.lookup import EDGE, LmTable, PdfTable, last_labels
from chaincore._graphs.numerator import describe_dead_end, transcript_acceptor, with_ngram_costs
from chaincore._graphs.topology import expand_to_frames
from chaincore._lexicon import Slot, Symbol, Units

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
        return fst_of_groups([0], (0, 0, np.arange(1, self.units.num_pdfs + 1), 0))

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        phones = self._weighted(slots, backoff)
        if self._is_frameless(slots):
            raise ValueError(_EMPTY_TRANSCRIPT)
        return expand_to_frames(phones, self.units, self._pdf_table)

    def _weighted(self, slots: Sequence[Slot], backoff: bool) -> Fst:
        """The transcript's phone sequences, with the LM's costs."""
        return transcript_acceptor(slots)

    def _is_frameless(self, slots: Sequence[Slot]) -> bool:
        return not slots and self.units.topology == "chain"

    @cached_property
    def _pdf_table(self) -> PdfTable:
        return PdfTable.of(self.units)


@dataclass(frozen=True)
class PhoneLmBuilder(GraphBuilder):
    """Numerators are expanded from the LM's own arcs, so they have the denominator's weights."""

    phones: Sequence[Symbol]
    phone_lm: Fst
    order: int

    def denominator(self) -> Fst:
        return expand_to_frames(self.phone_lm, self.units, self._pdf_table)

    def _weighted(self, slots: Sequence[Slot], backoff: bool) -> Fst:
        phones = transcript_acceptor(slots)
        weighted = compose(phones, self._sorted_lm)
        if weighted.num_states > 0:
            return weighted
        if not backoff:
            ngram = describe_dead_end(slots, self.phone_lm, self.phones, self.order)
            raise ValueError(
                f"the phone LM has never seen the n-gram {ngram}, so the transcript has no path; "
                + (_EMPTY_TRANSCRIPT if self._is_frameless(slots) else _BACK_OFF)
            )
        return with_ngram_costs(phones, self._backoff.cost, self.order)

    @cached_property
    def _sorted_lm(self) -> Fst:
        return sort_arcs(self.phone_lm, by="input")

    @cached_property
    def _backoff(self) -> Backoff:
        return Backoff(self.phone_lm)


@dataclass(frozen=True)
class BigramBuilder(GraphBuilder):
    """A back-off bigram. A numerator has one arc for the two paths that a pair may take."""

    bigram: Fst

    def denominator(self) -> Fst:
        if self.units.blank is None:
            return chain_denominator(self.bigram, self.units, self._pdf_table)
        return ctc_denominator(self.bigram, self._lm_table, self.units.blank, self._pdf_table)

    def _weighted(self, slots: Sequence[Slot], backoff: bool) -> Fst:
        phones = transcript_acceptor(slots)
        states, arcs = last_labels(phones), phones.arcs
        return with_arcs(
            phones,
            phones.final_costs + self._lm_table.costs(states, EDGE),
            cost=self._lm_table.costs(states[arcs["src"]], arcs["label"]),
        )

    @cached_property
    def _lm_table(self) -> LmTable:
        return LmTable.of(self.bigram, num_phones=self.bigram.num_states - 2)


@dataclass(frozen=True)
class DenFstBuilder(GraphBuilder):
    """A Kaldi model's own den.fst, whose weights are its phone LM's, rounded to about 0.01."""

    den_fst: Fst
    for_unseen: GraphBuilder | None  # not every model is published with its phone LM

    def denominator(self) -> Fst:
        return self.den_fst

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        # It is determinized so that no path of den.fst is counted twice.
        allowed = determinize(super().numerator(slots, backoff=backoff))
        numerator = compose(allowed, self._sorted_den_fst)
        if numerator.num_states > 0:
            return input_side(numerator)
        if self.for_unseen is None:
            raise ValueError(
                "the model's den.fst has no path for the transcript, and its folder had no "
                "phone_lm.fst to back off in; call reestimate with the training transcripts, "
                "after which unseen='backoff' scores any other"
            )
        return self.for_unseen.numerator(slots, backoff=backoff)

    @cached_property
    def _sorted_den_fst(self) -> Fst:
        return sort_arcs(self.den_fst, by="input")


def choose_builder(recipe: Recipe, phone_lm: Fst | None, den_fst: Fst | None) -> GraphBuilder:
    options, speller, units = recipe
    by_lm: GraphBuilder | None = None
    if phone_lm is not None and options.max_ngrams is not None:
        by_lm = BigramBuilder(units, phone_lm)
    elif phone_lm is not None:
        by_lm = PhoneLmBuilder(units, speller.phones, phone_lm, options.order)
    if den_fst is not None:
        return DenFstBuilder(units, den_fst, by_lm)
    return by_lm or GraphBuilder(units)
