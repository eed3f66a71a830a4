"""The graph of one transcript, with no weights, and what each of its states stands for.

A state is one phone at one place of the transcript, a CTC blank, or a wildcard. Every arc into a
state emits a frame of it. States are in the transcript's order, so an arc loops or goes forward.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from chaincore._arrays import ARC_DTYPE, Ints
from chaincore._fst import Fst
from chaincore._lexicon import Slot, Symbol, Units

# Labels beside the phones' own, which count from 1.
NO_PHONE = 0  # the start state, and blanks
WILDCARD = -1

NO_WORD = -1


class TranscriptGraph(NamedTuple):
    fst: Fst
    words: list[Symbol]  # as the caller spelled them
    labels: Ints  # (states,)
    word_indices: Ints  # (states,) into `words`; NO_WORD for separators and blanks


def transcript_graph(units: Units, num_phones: int, slots: Sequence[Slot]) -> TranscriptGraph:
    """A wildcard reads the pdf `units.num_pdfs`, which is one past the network's last."""
    builder = _Builder(units, num_phones)
    words: list[Symbol] = []
    ends = [0]  # the states in which a path can be after the slots so far
    for slot in slots:
        word_index = NO_WORD if slot.spelling is None else len(words)
        if slot.spelling is not None:
            words.append(slot.spelling)
        starts, ends = ends, []
        for labels in dict.fromkeys(labels for labels, _ in slot.choices):
            states = starts
            for label in labels:
                states = builder.add_phone(states, label, word_index)
            ends += states
    return builder.finish(ends, words)


def pdfs_in_any_context(units: Units, num_phones: int, label: int) -> list[tuple[int, int]]:
    lefts = range(num_phones + 1 if units.is_biphone else 1)
    return list(dict.fromkeys(units.pdfs_of(left, label) for left in lefts))


class _Builder:
    def __init__(self, units: Units, num_phones: int) -> None:
        self._units, self._num_phones = units, num_phones
        self._pdfs_after = cache(self._find_pdfs_after)
        self._labels: list[int] = []
        self._word_indices: list[int] = []
        self._arcs: list[int] = []  # a source, a destination and a pdf for each
        self._blank = units.blank
        # In CTC the start state is the first blank. In the chain topology it emits nothing.
        self._add_state([], NO_PHONE, NO_WORD, self._blank, self._blank)

    def add_phone(self, sources: list[int], label: int, word_index: int) -> list[int]:
        """Lets the phone follow any of the sources. Returns the states in which it may end."""
        if self._blank is None:
            by_pdfs: dict[tuple[int, int], list[int]] = {}  # a state for each left context
            for source in sources:
                for pdfs in self._pdfs_after(self._labels[source], label):
                    by_pdfs.setdefault(pdfs, []).append(source)
            return [
                self._add_state(group, label, word_index, *pdfs) for pdfs, group in by_pdfs.items()
            ]
        if label != WILDCARD:  # only a blank parts a token from its repetition
            sources = [source for source in sources if self._labels[source] != label]
        (pdfs,) = self._pdfs_after(NO_PHONE, label)
        token = self._add_state(sources, label, word_index, *pdfs)
        return [token, self._add_state([token], NO_PHONE, NO_WORD, self._blank, self._blank)]

    def finish(self, finals: list[int], words: list[Symbol]) -> TranscriptGraph:
        arcs = np.zeros(len(self._arcs) // 3, ARC_DTYPE)
        arcs["src"], arcs["dst"], pdfs = np.array(self._arcs, np.int32).reshape(-1, 3).T
        arcs["label"] = pdfs + 1
        return TranscriptGraph(
            Fst.from_arcs(arcs, dict.fromkeys(finals, 0.0)),
            words,
            np.array(self._labels, np.int32),
            np.array(self._word_indices, np.int32),
        )

    def _add_state(
        self, sources: list[int], label: int, word_index: int, enter: int | None, loop: int | None
    ) -> int:
        state = len(self._labels)
        self._labels.append(label)
        self._word_indices.append(word_index)
        if enter is not None and loop is not None:
            for source in sources:
                self._arcs += (source, state, enter)
            self._arcs += (state, state, loop)
        return state

    def _find_pdfs_after(self, left: int, label: int) -> list[tuple[int, int]]:
        """The pairs of pdfs with which a phone may be entered and held."""
        if label == WILDCARD:
            return [(self._units.num_pdfs, self._units.num_pdfs)]
        if left != WILDCARD:
            return [self._units.pdfs_of(left, label)]
        # The untranscribed speech may have ended in any phone.
        return pdfs_in_any_context(self._units, self._num_phones, label)
