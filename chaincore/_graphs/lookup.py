"""The pdfs and the LM's costs for whole arrays of labels at once.

`xp` is NumPy or torch. Nothing here depends on the values, so a GPU never has to be waited for.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chaincore._fst import Fst
from chaincore._lexicon import ChainUnits, Units

Array: TypeAlias = Any  # of `xp`. Labels and states are int64.

EDGE = 0  # the label before an utterance's first phone, and after its last


def pair_keys(first: Array, second: Array) -> Array:
    return first << 32 | second


class Table(NamedTuple):
    """A sparse map from integers. Its last key is a sentinel, so that every search finds one."""

    keys: Array
    values: Array

    @classmethod
    def of(cls, keys: Array, values: Array) -> Table:
        order = np.argsort(keys, kind="stable")
        keys = np.append(keys[order], np.iinfo(np.int64).max)
        return cls(keys, np.append(values[order], np.zeros(1, values.dtype)))

    def get(self, wanted: Array, default: Array, xp: ModuleType = np) -> Array:
        places = xp.searchsorted(self.keys, wanted.reshape(-1)).reshape(wanted.shape)
        return xp.where(self.keys[places] == wanted, self.values[places], default)


class PdfTable(NamedTuple):
    """`Units.pdfs_of` for arrays."""

    rows: Table  # (left, label) -> its row, if the pair has its own; any other has its label's
    first_pdfs: Array  # (rows,), with -1 for EDGE
    loop_pdfs: Array

    @classmethod
    def of(cls, units: Units) -> PdfTable:
        if isinstance(units, ChainUnits):
            shared, own = units.shared, units.own
        else:
            shared, own = [units.pdfs_of(EDGE, label) for label in range(1, units.num_pdfs)], {}
        pairs = np.array(list(own), np.int64).reshape(-1, 2)
        rows = Table.of(pair_keys(*pairs.T), 1 + len(shared) + np.arange(len(own)))
        return cls(rows, *np.array([(-1, -1), *shared, *own.values()], np.int64).T.copy())

    def pdfs(self, left: Array, labels: Array, xp: ModuleType = np) -> tuple[Array, Array]:
        rows = self.rows.get(pair_keys(left, labels), labels, xp)
        return self.first_pdfs[rows], self.loop_pdfs[rows]


class LmTable(NamedTuple):
    """P(label | state) = direct[state, label] + backoff[state] * unigram[label].

    An LM backs off by epsilon arcs to one state, which has the unigram. The label EDGE ends an
    utterance, and its whole probability is the state's final weight.
    """

    direct: Table
    backoff: Array  # (states,)
    unigram: Array  # (phones + 1,)

    @classmethod
    def of(cls, phone_lm: Fst, num_phones: int) -> LmTable:
        arcs, states = phone_lm.arcs, np.arange(phone_lm.num_states)
        sources, labels = arcs["src"].astype(np.int64), arcs["label"]
        weights = probabilities(arcs["cost"])
        is_epsilon = labels == 0
        is_unigram = np.isin(sources, np.unique(arcs["dst"][is_epsilon]))
        keys = pair_keys(sources, labels)[~is_epsilon], pair_keys(states, EDGE)
        values = weights[~is_epsilon], probabilities(phone_lm.final_costs)
        return cls(
            Table.of(np.concatenate(keys), np.concatenate(values)),
            np.bincount(sources, weights * is_epsilon, len(states)),
            np.bincount(labels, weights * (is_unigram & ~is_epsilon), num_phones + 1),
        )

    def costs(self, states: Array, labels: Array, xp: ModuleType = np) -> Array:
        """In float64, with inf for what the LM does not allow."""
        direct = self.direct.get(pair_keys(states, labels), 0.0, xp)
        total = direct + self.backoff[states] * self.unigram[labels]
        is_allowed = total > 0
        return xp.where(is_allowed, -xp.log(xp.where(is_allowed, total, 1.0)), np.inf)


def probabilities(costs: Array) -> Array:
    return np.exp(-costs.astype(np.float64))


def last_labels(phones: Fst) -> Array:
    """(states,): the label that all the arcs into a state share, or EDGE for the start."""
    labels = np.full(phones.num_states, EDGE, np.int64)
    labels[phones.arcs["dst"]] = phones.arcs["label"]
    return labels
