"""Builds the denominator and the numerators from a phone LM and a table of pdfs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaincore._arrays import ARC_DTYPE
from chaincore._fst import Fst
from chaincore.prepare._backoff import Backoff
from chaincore.prepare._numerator import (
    NgramCost,
    describe_dead_end,
    transcript_acceptor,
    with_ngram_costs,
)
from chaincore.prepare._openfst import OpenFst, kaldifst, to_openfst
from chaincore.prepare._phone_pairs import pairs_of_arcs
from chaincore.prepare._speller import Slot
from chaincore.prepare._symbols import Symbol
from chaincore.prepare._topology import expand_to_frames
from chaincore.prepare._units import Units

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
    units: Units
    phones: Sequence[Symbol]
    phone_lm: Fst | None
    order: int

    @property
    def has_denominator(self) -> bool:
        return self.phone_lm is not None or self.units.topology == "ctc"

    def denominator(self) -> Fst:
        if not self.has_denominator:
            raise ValueError(
                "these graphs have no phone LM, as the model's folder had no phone_lm.fst, and so "
                "no denominator; call reestimate with the training transcripts"
            )
        if self.phone_lm is None:
            return _full_ctc_topology(self.units)
        return Fst.read(self._pdfs_to_phones)

    def numerator(self, slots: Sequence[Slot], *, backoff: bool) -> Fst:
        is_frameless = not slots and self.units.topology == "chain"
        acceptor = transcript_acceptor(slots)
        if self.phone_lm is None:
            numerator = self._expand(acceptor, lambda history, label: 0.0, order=1)
        elif (numerator := kaldifst.compose(self._pdfs_to_phones, acceptor)).num_states == 0:
            if is_frameless or not backoff:
                ngram = describe_dead_end(slots, self.phone_lm, self.phones, self.order)
                raise ValueError(
                    f"the phone LM has never seen the n-gram {ngram}, so the transcript has no "
                    f"path; {_EMPTY_TRANSCRIPT if is_frameless else _BACK_OFF}"
                )
            numerator = self._expand(acceptor, self._backoff.cost, self.order)
        if is_frameless:
            raise ValueError(_EMPTY_TRANSCRIPT)
        return Fst.read(numerator)

    def _expand(self, acceptor: OpenFst, cost: NgramCost, order: int) -> OpenFst:
        return expand_to_frames(self.units, *with_ngram_costs(acceptor, cost, order))

    @cached_property
    def _pdfs_to_phones(self) -> OpenFst:
        """Its input side is the denominator.

        A numerator is the part with a transcript's phones on the output side, so the two have the
        same weights, to the bit.
        """
        assert self.phone_lm is not None
        pairs, _ = pairs_of_arcs(self.phone_lm)
        graph = expand_to_frames(self.units, to_openfst(self.phone_lm), pairs)
        kaldifst.arcsort(graph, sort_type="olabel")
        return graph

    @cached_property
    def _backoff(self) -> Backoff:
        assert self.phone_lm is not None
        return Backoff(self.phone_lm)


def _full_ctc_topology(units: Units) -> Fst:
    """Any column may follow any other, at no cost, so one state is enough."""
    arcs = np.zeros(units.num_pdfs, ARC_DTYPE)
    arcs["label"] = np.arange(1, units.num_pdfs + 1)
    return Fst.from_arcs(arcs, {0: 0.0})
