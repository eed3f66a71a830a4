"""A transcript's phone sequences as an acceptor, and why the phone LM may allow none of them."""

from collections.abc import Callable, Sequence

import numpy as np

from chaincore._fst import Fst, determinize, fst_of_arrays
from chaincore._graphs.arcs import arcs_of
from chaincore._graphs.backoff import History
from chaincore._graphs.lookup import EDGE
from chaincore._lexicon import Slot, Symbol


def linear_acceptor(labels: Sequence[int] | np.ndarray) -> Fst:
    states = np.arange(len(labels) + 1)
    final_costs = np.full(len(states), np.inf, np.float32)
    final_costs[-1] = 0
    return fst_of_arrays(0, arcs_of((states[:-1], states[1:], labels, 0)), final_costs)


def transcript_acceptor(slots: Sequence[Slot]) -> Fst:
    """Unweighted and deterministic: a phone sequence that arises twice still has one path.

    All the arcs into a state share a label.
    """
    if all(len(slot.choices) == 1 for slot in slots):
        return linear_acceptor([label for slot in slots for label in slot.choices[0][0]])
    arcs = []
    unused = len(slots) + 1  # slot i leads from state i to state i + 1
    for index, slot in enumerate(slots):
        for labels, _ in slot.choices:
            state = index
            for label in labels[:-1]:
                arcs.append((state, unused, label, 0))
                state, unused = unused, unused + 1
            arcs.append((state, index + 1, labels[-1] if labels else 0, 0))
    return determinize(Fst.from_arcs(arcs, {len(slots): 0}), by_last_label=True)


def with_ngram_costs(acceptor: Fst, cost: Callable[[History, int], float], order: int) -> Fst:
    """The acceptor with `cost(history, label)` on its arcs."""
    leaving: list[list[tuple[int, int]]] = [[] for _ in range(acceptor.num_states)]
    for source, target, label, _ in acceptor.arcs.tolist():
        leaving[source].append((label, target))
    ends, keep = acceptor.finals, max(order - 1, 1)
    places: list[tuple[int, History]] = [(acceptor.start, (EDGE,))]
    numbers = {places[0]: 0}
    arcs, finals = [], {}
    for number, (state, history) in enumerate(places):  # the list grows meanwhile
        for label, target in leaving[state]:
            place = (target, (*history, label)[-keep:])
            if numbers.setdefault(place, len(places)) == len(places):
                places.append(place)
            arcs.append((number, numbers[place], label, cost(history, label)))
        if state in ends:
            finals[number] = cost(history, EDGE)
    return Fst.from_arcs(arcs, finals)


def describe_dead_end(
    slots: Sequence[Slot], phone_lm: Fst, phones: Sequence[Symbol], order: int
) -> str:
    """Name the unseen n-gram that stops the transcript's longest-lived path through the LM."""
    arcs, sources = phone_lm.arcs, phone_lm.arcs["src"].copy()

    def follow(state: int, path: list[str], labels: Sequence[int]) -> tuple[int | None, list[str]]:
        for label in labels:
            path = [*path, str(phones[label - 1])][-order:]
            leaving = arcs[slice(*sources.searchsorted([state, state + 1]))]
            targets = leaving["dst"][leaving["label"] == label]
            if not targets.size:
                return None, path
            state = int(targets[0])
        return state, path

    paths = {phone_lm.start: ["<s>"]}  # LM state -> the last phones of a path to it
    for index, slot in enumerate(slots):
        ends = [follow(*start, labels) for start in paths.items() for labels, _ in slot.choices]
        paths = {state: path for state, path in ends if state is not None}
        if not paths:
            word = next(each.word for each in slots[index:] if each.word is not None)
            return f"{' '.join(ends[0][1])!r}, at {word!r}"
    ngram = [*next(iter(paths.values())), "</s>"][-order:]
    return f"{' '.join(ngram)!r}, at the end"
