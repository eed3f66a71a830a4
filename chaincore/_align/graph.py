"""The graph of one transcript, and what each of its states stands for.

A state is one phone at one place of the transcript, a CTC blank, or a wildcard. Every arc into a
state emits a frame of it. States are in the transcript's order, so an arc loops or goes forward,
but for the one by which a word boundary repeats.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chaincore._arrays import ARC_DTYPE, Ints
from chaincore._fst import Fst
from chaincore._lexicon import WILDCARD, Labels, ProseReader, Reading, Units

# Labels beside WILDCARD and the phones' own.
NO_PHONE = 0  # the start state, and blanks
DETOUR = -2  # off the text, in one of its gaps; see mismatches.py

NO_WORD = -1
_WORDS_SKIPPED = (1, 10)  # on one frame of a detour


class DetourCosts(NamedTuple):
    leaving: float  # the text
    skipping: float  # one word


class TranscriptGraph(NamedTuple):
    fst: Fst
    words: Sequence[Reading]
    labels: Ints  # (states,)
    word_indices: Ints  # (states,) into `words`; NO_WORD for separators and blanks


def transcript_graph(
    units: Units,
    num_phones: int,
    words: Sequence[Reading],
    reader: ProseReader,
    detours: DetourCosts | None = None,
) -> TranscriptGraph:
    """A wildcard or a detour reads the pdf `units.num_pdfs`, one past the network's last."""
    builder = _Builder(units, num_phones, reader.silence)

    def add_separator(ends: list[int], before: Reading | None, after: Reading | None) -> list[int]:
        if reader.silence:
            return ends + builder.add_phone(ends, reader.silence, NO_WORD)
        if reader.boundary and (units.blank is not None or (before and after)):
            is_needed = before and after and before.is_parted and after.is_parted
            return ([] if is_needed else ends) + builder.add_boundary(ends, reader.boundary)
        return ends

    ends = [0]  # the states in which a path can be after the words so far
    for index, (before, word) in enumerate(pairwise([None, *words, None])):
        ends = add_separator(ends, before, word)
        if detours:
            ends += add_separator(builder.add_detour(ends, detours), None, word)
        if word:
            ends = builder.add_word(ends, word.ways, index)
    return builder.finish(ends, words)


def pdfs_in_any_context(units: Units, num_phones: int, label: int) -> list[tuple[int, int]]:
    lefts = range(num_phones + 1 if units.is_biphone else 1)
    return list(dict.fromkeys(units.pdfs_of(left, label) for left in lefts))


class _Builder:
    def __init__(self, units: Units, num_phones: int, silence: int | None) -> None:
        self._units, self._num_phones, self._silence = units, num_phones, silence
        self._pdfs_after = cache(self._find_pdfs_after)
        self._labels: list[int] = []
        self._word_indices: list[int] = []
        self._arcs: list[int] = []  # a source, a destination and a pdf for each
        self._costs: dict[int, float] = {}  # by the arc's place, for the few that have one
        self._detours: list[int] = []  # a state for each gap so far
        self._blank = units.blank
        # In CTC the start state is the first blank. In the chain topology it emits nothing.
        self._add_state([], NO_PHONE, NO_WORD, self._blank, self._blank)

    def add_word(self, sources: list[int], ways: Sequence[Labels], index: int) -> list[int]:
        """Ways that begin alike share those states. Returns the states in which it may end."""
        steps: dict[tuple[int, int], list[int]] = {}  # by the last state so far, and the label
        ends = []
        for way in dict.fromkeys(ways):
            states = sources
            for label in way:
                if (step := (states[-1], label)) not in steps:
                    steps[step] = self.add_phone(states, label, index)
                states = steps[step]
            ends += states
        return ends

    def add_boundary(self, sources: list[int], label: int) -> list[int]:
        """A CTC model may say it any number of times, with blanks between."""
        ends = self.add_phone(sources, label, NO_WORD)
        if self._blank is not None:
            token, blank = ends
            self._arcs += (blank, token, self._units.pdfs_of(NO_PHONE, label)[0])
        return ends

    def add_detour(self, sources: list[int], costs: DetourCosts) -> list[int]:
        """Returns the states from which the path may come back to the text."""
        entries = dict.fromkeys(sources, costs.leaving)
        for count in _WORDS_SKIPPED:
            if count <= len(self._detours):
                entries[self._detours[-count]] = count * costs.skipping
        self._costs.update(enumerate(entries.values(), len(self._arcs) // 3))
        pdf = self._units.num_pdfs
        self._detours.append(state := self._add_state([*entries], DETOUR, NO_WORD, pdf, pdf))
        if self._blank is None:
            return [state]
        return [state, self._add_state([state], NO_PHONE, NO_WORD, self._blank, self._blank)]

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

    def finish(self, finals: list[int], words: Sequence[Reading]) -> TranscriptGraph:
        arcs = np.zeros(len(self._arcs) // 3, ARC_DTYPE)
        arcs["src"], arcs["dst"], pdfs = np.array(self._arcs, np.int32).reshape(-1, 3).T
        arcs["label"] = pdfs + 1
        arcs["cost"][list(self._costs)] = list(self._costs.values())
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
        if left == DETOUR:  # any left context, at every word, would make the graph too large
            return [self._units.pdfs_of(self._silence or NO_PHONE, label)]
        if left != WILDCARD:
            return [self._units.pdfs_of(left, label)]
        # The untranscribed speech may have ended in any phone.
        return pdfs_in_any_context(self._units, self._num_phones, label)
