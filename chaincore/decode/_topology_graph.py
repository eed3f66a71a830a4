"""H, the graph from pdfs to phones. Its input labels are pdf + 1.

A phone's first frame leads to a state whose self-loop takes its other frames, and which leads
straight on to the next phone. So the only arcs that take no frame are those of L's markers.
"""

from collections import defaultdict
from itertools import pairwise

from chaincore._fst import OpenFst
from chaincore._lexicon import Units
from chaincore.decode._transducer import EPSILON, TransducerBuilder
from chaincore.decode._vocabulary import Vocabulary

_NO_PHONE = 0  # the left context at the start, and wherever it does not matter
_MOST_ARCS = 1 << 26


def topology_graph(units: Units, vocabulary: Vocabulary, markers: range) -> OpenFst:
    """It has only the pairs of phones that the vocabulary can bring together."""
    successors, word_ends = _successors(vocabulary)
    graph = TransducerBuilder()
    # A state is (the last phone, the pdf that may repeat). After a marker, none may.
    states: dict[tuple[int, int | None], int] = {}
    waiting: list[tuple[int, int | None]] = []

    def state_of(left: int, loop_pdf: int | None) -> int:
        if (left, loop_pdf) not in states:
            states[left, loop_pdf] = graph.add_state(0.0)
            waiting.append((left, loop_pdf))
        return states[left, loop_pdf]

    is_ctc, num_arcs = units.blank is not None, 0
    state_of(_NO_PHONE, units.blank)
    while waiting:
        left, loop_pdf = waiting.pop()
        state = states[left, loop_pdf]
        if loop_pdf is not None:
            graph.add_arc(state, state, loop_pdf + 1, EPSILON, units.stay_cost)
        if units.blank is not None and loop_pdf not in (None, units.blank):
            graph.add_arc(state, state_of(_NO_PHONE, units.blank), units.blank + 1, EPSILON)
        if left in word_ends:
            context = left if is_ctc or units.is_biphone else _NO_PHONE
            for marker in markers:
                graph.add_arc(state, state_of(context, None), EPSILON, marker)
        for label in successors[left]:
            if not (is_ctc and label == left):  # only a blank parts a token from its repetition
                enter_pdf, next_loop_pdf = units.pdfs_of(left, label)
                dst = state_of(label, next_loop_pdf)
                graph.add_arc(state, dst, enter_pdf + 1, label, units.leave_cost)
        if (num_arcs := num_arcs + len(successors[left])) > _MOST_ARCS:
            raise ValueError(
                f"the {len(vocabulary.phones)} phones or tokens can follow each other in more "
                f"ways than the limit of {_MOST_ARCS} arcs; use fewer, or tie the biphones"
            )
    return graph.finish(sort_type="olabel")


def _successors(vocabulary: Vocabulary) -> tuple[dict[int, set[int]], set[int]]:
    """The phones that may follow each phone, and those that may end a word or a separator."""
    entries = {phones for ways in vocabulary.pronunciations for phones in ways}
    entries |= {*vocabulary.at_edges, *vocabulary.between_words} - {()}
    successors: dict[int, set[int]] = defaultdict(set)
    for phones in entries:
        for left, label in pairwise(phones):
            successors[left].add(label)
    firsts, lasts = {phones[0] for phones in entries}, {phones[-1] for phones in entries}
    for left in lasts:
        successors[left] = successors[left] | firsts if successors[left] else firsts
    successors[_NO_PHONE] = {label for phones in entries for label in phones}
    return successors, lasts | {_NO_PHONE}
