"""Costs for the n-grams that a phone LM has never seen.

An n-gram that the LM has keeps its cost. Any other gets that of its longest ending that the LM has,
and a penalty for each shorter history that it falls back on: the "stupid back-off" of Brants et al.
(2007). The LM's own n-grams give up nothing for it, so the probabilities add up to more than 1.
"""

import math
from functools import lru_cache

import numpy as np

from chaincore._fst import Fst
from chaincore._graphs.lookup import EDGE, pair_keys, probabilities
from chaincore._graphs.phone_pairs import state_visits

History = tuple[int, ...]

_PENALTY = -math.log(0.4)
_MOST_CACHED = 1 << 16


class Backoff:
    def __init__(self, phone_lm: Fst) -> None:
        arcs, weights = phone_lm.arcs, probabilities(phone_lm.arcs["cost"])
        keys = pair_keys(arcs["label"].astype(np.int64), arcs["src"])
        self._keys, by_key = np.unique(keys, return_index=True)
        self._targets, self._probabilities = arcs["dst"][by_key], weights[by_key]
        self._start = phone_lm.start
        self._visits = state_visits(phone_lm)
        self._ending = probabilities(phone_lm.final_costs)
        # A phone that the LM lacks is as likely as its rarest.
        uses = np.bincount(arcs["label"], self._visits[arcs["src"]] * weights)
        self._rarest_cost = math.log(self._visits.sum() / uses[uses > 0].min())
        self._states_after = lru_cache(_MOST_CACHED)(self._find_states_after)
        self.cost = lru_cache(_MOST_CACHED)(self._find_cost)

    def _find_cost(self, history: History, label: int) -> float:
        """-ln P(label | history). The label EDGE ends the utterance."""
        states, visits = self._states_after(history)
        if label == EDGE:
            seen = visits @ self._ending[states]
        else:
            seen = self._states_after((*history, label))[1].sum()
        if seen > 0:
            return math.log(visits.sum() / seen)
        shorter = self.cost(history[1:], label) if history else self._rarest_cost
        return shorter + (_PENALTY if len(states) else 0.0)

    def _find_states_after(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """The LM's states that these labels lead to from anywhere, sorted, and how often."""
        if not history:
            return np.arange(len(self._visits)), self._visits
        if history == (EDGE,):
            return np.array([self._start]), np.ones(1)
        states, visits = self._states_after(history[:-1])
        wanted = pair_keys(history[-1], states.astype(np.int64))
        arcs = self._keys.searchsorted(wanted).clip(max=len(self._keys) - 1)
        exists = self._keys[arcs] == wanted
        arcs, visits = arcs[exists], visits[exists]
        targets, target_of_arc = np.unique(self._targets[arcs], return_inverse=True)
        return targets, np.bincount(target_of_arc, visits * self._probabilities[arcs])
