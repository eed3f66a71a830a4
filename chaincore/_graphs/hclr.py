"""Recovers a model's lexicon and its tree's answers from the HCLr.fst that was built of them.

HCLr.fst maps transition-ids to words. Without its self-loops, each arc is a phone in the context
that it was given, or a disambiguation symbol. Its final states lie between words, so the paths
from one of them to the next are the pronunciations. A published graph has millions of arcs, and
so every step here moves all the paths at once.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._files import read_lines
from chaincore._fst import Fst
from chaincore._lexicon import Pair, Unit
from chaincore._nnet3 import StoredTransitions

_Ints = NDArray[np.integer[Any]]

_MOST_STEPS = 1 << 25  # arcs that one walk follows. A graph of 500,000 words needs a seventh of it.
# Past these a word is left out. It is then a loop of phones, as some models have for <unk>.
_LONGEST_WORD = 500  # arcs
_MOST_PATHS_OF_WORD = 1000


class Paths(NamedTuple):
    """Phone sequences as a tree, whose node 0 is the empty one. They are sorted by word."""

    parents: _Ints  # (nodes,)
    phones: _Ints  # (nodes,) the last of each
    leaves: _Ints  # (paths,) nodes
    words: _Ints  # (paths,) output labels; 0 for the silence between words
    ends: _Ints  # (paths,) final states


class Hclr:
    """The graph in `path`, which has the transition-ids of `model`."""

    def __init__(self, path: Path, model: StoredTransitions) -> None:
        self.path, self._model = path, model
        fst = Fst.read(path, keep_output_labels=True)
        if fst.start < 0:
            raise FormatError(f"{path} is empty")
        # For each transition-id that is no self-loop, its place in `model.states`, from 1.
        places = [0] + [
            -1 if target == state.hmm_state else place
            for place, state in enumerate(model.states, 1)
            for target, _ in model.transitions_of(state)
        ]
        labels = fst.arcs["label"]
        self._check_labels(labels, len(places))
        arc_places = np.array([*places, 0], np.int32).take(labels, mode="clip")
        kept = np.flatnonzero((arc_places >= 0) | (fst.output_labels > 0))
        self._places, self._words = arc_places[kept].clip(min=0), fst.output_labels[kept]
        self._phones = np.array([0, *(s.phone for s in model.states)], np.int32)[self._places]
        self._targets = fst.arcs["dst"][kept]
        self._degrees = np.bincount(fst.arcs["src"][kept], minlength=fst.num_states)
        self._first_arcs = np.cumsum(self._degrees) - self._degrees
        self._start, self._is_final = fst.start, np.isfinite(fst.final_costs)
        self._steps = 0

    def _check_labels(self, labels: _Ints, num_ids: int) -> None:
        listing = self.path.with_name("disambig_tid.int")
        words = [word for _, line in read_lines(listing, "utf-8") for word in line.split()]
        if not all(word.isdecimal() and len(word) < 10 for word in words):
            raise FormatError(f"{listing} must be a list of whole numbers")
        symbols = set(map(int, words))
        beyond = set(np.unique(labels[labels >= num_ids]).tolist())
        if not beyond <= symbols or min(symbols, default=num_ids) < num_ids:
            raise ValueError(
                f"{self.path} is not this model's: its labels and those of {listing.name} do not "
                f"fit the model's {num_ids - 1} transition-ids"
            )

    def biphones(self) -> dict[Pair, Unit]:
        """The pdfs of each phone after each phone that it follows, or after the start."""
        self._steps, base = 0, max(self._model.topology.hmm_of_phone) + 1
        # An entry is `state * base + the last phone before it`.
        is_phone = self._phones > 0
        entries = self._targets[is_phone].astype(np.int64) * base + self._phones[is_phone]
        new, found = _distinct(np.append(entries, self._start * base)), []
        for _ in range(_LONGEST_WORD):
            rows, arcs = self._leaving(new // base)
            lefts, is_phone = new[rows] % base, self._phones[arcs] > 0
            found.append(_distinct((self._places[arcs] * np.int64(base) + lefts)[is_phone]))
            # A disambiguation symbol passes the phone on. That of the LM's back-off is a loop.
            passes = ~is_phone & (self._targets[arcs] != new[rows] // base)
            new = _distinct(self._targets[arcs[passes]].astype(np.int64) * base + lefts[passes])
            if len(new) == 0:
                break
        units: dict[Pair, Unit] = {}
        for entry in _distinct(np.concatenate(found)).tolist():
            state = self._model.states[entry // base - 1]
            unit = state.forward_pdf, state.self_loop_pdf
            if state.hmm_state or units.setdefault((entry % base, state.phone), unit) != unit:
                raise ValueError(
                    f"in {self.path} a phone's pdfs depend on more than the phone before it, as "
                    "with a triphone tree, and graphs can be made only for a monophone or "
                    "left-biphone model. The model's outputs need no graphs"
                )
        return units

    def silence(self) -> int | None:
        """The phone that may come before the first word."""
        paths = self._paths_from(self._start, through_words=False)
        alone = paths.leaves[(paths.leaves > 0) & (paths.parents[paths.leaves] == 0)]
        return int(paths.phones[alone[0]]) if len(alone) else None

    def pronunciations(self) -> Paths:
        """A word's paths may come with and without the silence that can follow it."""
        between = self._start
        if not self._is_final[between]:
            ends = self._paths_from(between, through_words=False).ends
            between = int(ends[0]) if len(ends) else between
        return self._paths_from(between, through_words=True)

    def _paths_from(self, start: int, *, through_words: bool) -> Paths:
        self._steps = 0
        states, nodes, words = np.array([[start], [0], [0]], np.int32)
        tree, num_nodes, finished, left_out = [np.zeros((2, 1), np.int32)], 1, [], []
        for _ in range(_LONGEST_WORD):
            rows, arcs = self._leaving(states)
            states, nodes, words = self._targets[arcs], nodes[rows], words[rows]
            said, grows = self._words[arcs], self._phones[arcs] > 0
            if np.logical_and(words, said).any():
                raise FormatError(f"{self.path} is no lexicon: it cannot end between two words")
            words = words + said
            tree.append(np.array([nodes[grows], self._phones[arcs[grows]]]))
            nodes[grows] = np.arange(num_nodes, num_nodes := num_nodes + int(grows.sum()))

            is_kept = np.ones(len(words), bool) if through_words else words == 0
            ends = self._is_final[states]
            finished.append(np.array([nodes, words, states])[:, is_kept & ends])
            labels, counts = np.unique(words[~ends & (words > 0)], return_counts=True)
            left_out.append(labels[counts > _MOST_PATHS_OF_WORD])
            is_kept &= ~ends & ~np.isin(words, left_out[-1])
            states, nodes, words = states[is_kept], nodes[is_kept], words[is_kept]
            if len(states) == 0:
                break
        paths = np.concatenate(finished, axis=1)
        paths = paths[:, ~np.isin(paths[1], np.concatenate([*left_out, words[words > 0]]))]
        return Paths(*np.concatenate(tree, axis=1), *paths[:, np.argsort(paths[1], kind="stable")])

    def _leaving(self, states: _Ints) -> tuple[_Ints, _Ints]:
        """For every arc that leaves one of the states: the state's index, and the arc."""
        degrees = self._degrees[states]
        self._steps += (total := int(degrees.sum()))
        if self._steps > _MOST_STEPS:
            raise FormatError(f"{self.path} has paths past the limit of {_MOST_STEPS} arcs in all")
        rows = np.repeat(np.arange(len(states)), degrees)
        offsets = self._first_arcs[states] - (np.cumsum(degrees) - degrees)
        return rows, np.arange(total) + offsets[rows]


def _distinct(values: _Ints) -> _Ints:
    """`np.unique` hashes in recent releases, which takes several times as long as sorting."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]
