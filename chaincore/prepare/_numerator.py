"""A transcript's phone sequences as an acceptor, and why the phone LM may allow none of them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from chaincore._fst import Fst, OpenFst, compile_fst, kaldifst
from chaincore._lexicon import Pair, Slot, Symbol
from chaincore.prepare._phone_lm import EDGE, History

NgramCost: TypeAlias = Callable[[History, int], float]


def transcript_acceptor(slots: Sequence[Slot]) -> OpenFst:
    """Unweighted and deterministic: a phone sequence that arises twice still has one path."""
    lines = []
    unused = len(slots) + 1  # slot i leads from state i to state i + 1
    for index, slot in enumerate(slots):
        for labels, _ in slot.choices:
            state = index
            for label in labels[:-1]:
                lines.append(f"{state} {unused} {label}")
                state, unused = unused, unused + 1
            lines.append(f"{state} {index + 1} {labels[-1] if labels else 0}")
    lines.append(str(len(slots)))
    acceptor = compile_fst(lines, acceptor=True)
    kaldifst.determinize_star(acceptor)
    return acceptor


def with_ngram_costs(acceptor: OpenFst, cost: NgramCost, order: int) -> tuple[OpenFst, list[Pair]]:
    """The acceptor with `cost(history, label)` on its arcs, and the pairs of phones in it."""
    graph = Fst.read(acceptor)
    leaving: list[list[tuple[int, int]]] = [[] for _ in range(graph.num_states)]
    for source, target, label, _ in graph.arcs.tolist():
        leaving[source].append((label, target))
    finals, keep = graph.finals, max(order - 1, 1)
    places: list[tuple[int, History]] = [(graph.start, (EDGE,))]
    numbers = {places[0]: 0}
    lines, pairs = [], set()
    for number, (state, history) in enumerate(places):  # the list grows meanwhile
        for label, target in leaving[state]:
            place = (target, (*history, label)[-keep:])
            if numbers.setdefault(place, len(places)) == len(places):
                places.append(place)
            lines.append(f"{number} {numbers[place]} {label} {cost(history, label)}")
            pairs.add((history[-1], label))
        if state in finals:
            lines.append(f"{number} {cost(history, EDGE)}")
    return compile_fst(lines, acceptor=True), sorted(pairs)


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
