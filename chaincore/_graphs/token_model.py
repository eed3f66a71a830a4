"""What a loss on token ids needs of a GraphCompiler, as arrays that can move to a GPU."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from chaincore._fst import Fst, trim
from chaincore._graphs.description import Recipe
from chaincore._graphs.lookup import EDGE, Array, LmTable, PdfTable, Table, pair_keys
from chaincore._lexicon import Speller, Units

_NO_LABEL = 2**31 - 1  # comes before EDGE, and where the paths into a state differ


class StateFinder(NamedTuple):
    """Finds the LM's state at every position at once: the one with the longest matching history.

    A step goes one label further back, in a trie of the histories read backwards.
    """

    steps: tuple[Table, ...]  # (node, label) -> node. The root is 0, and 1 is a dead end.
    states: Array  # (nodes,): the state whose history ends there, or -1

    @classmethod
    def of(cls, histories: list[Array]) -> StateFinder:
        """`histories[k][state]` is the label `k` places before the last, or _NO_LABEL."""
        steps, num_nodes = [], 2
        nodes = np.zeros(len(histories[0]), np.int64)
        for labels in histories:
            goes_on = labels != _NO_LABEL
            keys, places = np.unique(pair_keys(nodes, labels)[goes_on], return_inverse=True)
            steps.append(Table.of(keys, num_nodes + np.arange(len(keys))))
            nodes[goes_on] = num_nodes + places
            num_nodes += len(keys)
        states = np.full(num_nodes, -1)
        states[nodes] = np.arange(len(nodes))
        return cls(tuple(steps), states)

    def find(self, labels: Array, xp: ModuleType) -> Array:
        """The state after each of (batch, width) labels. It is arbitrary where there is no path."""
        nodes = states = xp.zeros_like(labels)
        for step in self.steps:
            nodes = step.get(pair_keys(nodes, labels), 1, xp)
            found = self.states[nodes]
            states = xp.where(found >= 0, found, states)
            labels = xp.concatenate([xp.full_like(labels[:, :1], _NO_LABEL), labels[:, :-1]], 1)
        return states


class StateWalker(NamedTuple):
    """Follows a smoothed LM a position at a time.

    After text that was never seen, it can be in a shorter history than the longest that matches.
    """

    targets: Array  # (states, phones + 1). EDGE leads to the start.

    @classmethod
    def of(cls, phone_lm: Fst, num_phones: int) -> StateWalker:
        targets = np.full((phone_lm.num_states, num_phones + 1), phone_lm.start, np.int64)
        targets[phone_lm.arcs["src"], phone_lm.arcs["label"]] = phone_lm.arcs["dst"]
        return cls(targets)

    def find(self, labels: Array, xp: ModuleType) -> Array:
        states = [xp.zeros_like(labels[:, 0])]
        for column in labels.T:
            states.append(self.targets[states[-1], column])
        return xp.stack(states[1:], 1)


def _histories(phone_lm: Fst, order: int) -> list[Array]:
    """The last labels that all the paths into a state share. An FST does not keep its histories."""
    sources, targets, on_arcs = (phone_lm.arcs[field] for field in ("src", "dst", "label"))
    histories: list[Array] = []
    while len(histories) < max(order - 1, 1) and (on_arcs != _NO_LABEL).any():
        labels = np.full(phone_lm.num_states, _NO_LABEL, np.int64)
        labels[targets] = on_arcs
        labels[targets[labels[targets] != on_arcs]] = _NO_LABEL
        if histories:
            labels[histories[-1] == _NO_LABEL] = _NO_LABEL
        else:
            labels[phone_lm.start] = EDGE
        histories.append(labels)
        on_arcs = labels[sources]
    return histories


class TokenModel(NamedTuple):
    """A numerator of token ids is their band of paths, less the LM's cost and the frames'."""

    blank: int | None  # None in the chain topology
    frame_cost: float
    labels: Table  # token id -> label
    pdf_table: PdfTable
    lm: tuple[StateFinder | StateWalker, LmTable] | None

    @classmethod
    def of(cls, recipe: Recipe, phone_lm: Fst | None) -> TokenModel:
        options, speller, units = recipe
        num_phones, labels = len(speller.phones), labels_of_ids(speller, units)
        if len(labels.keys) == 1:
            raise ValueError(
                f"these graphs' phones are names, such as {speller.phones[0]!r}, and not token "
                "ids: estimate them from ids, or use ChainLoss with graphs.supervision"
            )
        lm = None
        if phone_lm is not None:
            finder: StateFinder | StateWalker
            if options.max_ngrams is not None:
                finder = StateFinder.of([np.arange(num_phones + 1)])
            elif options.smoothing > 0 and options.order > 3:
                finder = StateWalker.of(phone_lm, num_phones)
            else:
                phone_lm = trim(phone_lm)
                finder = StateFinder.of(_histories(phone_lm, options.order))
            lm = finder, LmTable.of(phone_lm, num_phones)
        return cls(units.blank, units.stay_cost, labels, PdfTable.of(units), lm)

    def converted(self, convert: Callable[[np.ndarray], Array]) -> TokenModel:
        """The same, with each array converted: to a tensor on some device, for example."""

        def visit(part: Any) -> Any:
            if isinstance(part, tuple):
                return getattr(part, "_make", tuple)(map(visit, part))
            return convert(part) if isinstance(part, np.ndarray) else part

        return TokenModel(*map(visit, self))

    def look_up(self, ids: Array, counts: Array, xp: ModuleType = np) -> tuple[Array, Array, Array]:
        """Takes (batch, width) int64 ids, of which the first `counts` of each row are tokens.

        Returns:
            The pdfs of the tokens' first frames, and those of their others: both (batch, width),
            with -1 for padding and for an id that is no token. Then (batch,) costs of the whole
            rows under the LM, in float64, with inf where it has no path.
        """
        is_token = xp.cumsum(xp.ones_like(ids), 1) <= counts[:, None]
        labels = xp.where(is_token, self.labels.get(ids, EDGE, xp), EDGE)
        edge = xp.full_like(counts[:, None], EDGE)
        before = xp.concatenate([edge, labels], 1)
        pdfs, loop_pdfs = self.pdf_table.pdfs(before[:, :-1], labels, xp)
        if self.lm is None:
            return pdfs, loop_pdfs, xp.zeros_like(counts, dtype=xp.float64)
        finder, table = self.lm
        costs = table.costs(finder.find(before, xp), xp.concatenate([labels, edge], 1), xp)
        is_counted = xp.concatenate([edge == EDGE, is_token], 1)
        return pdfs, loop_pdfs, xp.where(is_counted, costs, 0.0).sum(1)


def labels_of_ids(speller: Speller, units: Units) -> Table:
    """An integer is the phone that it equals. Where all of CTC's have names, it is a column."""
    ids = {
        phone: label
        for label, phone in enumerate(speller.phones, 1)
        if isinstance(phone, int) and phone < 2**63 - 1
    }
    if not ids and units.topology == "ctc":
        ids = {units.pdfs_of(EDGE, label)[0]: label for label in range(1, units.num_pdfs)}
    return Table.of(np.array(list(ids), np.int64), np.array(list(ids.values()), np.int64))
