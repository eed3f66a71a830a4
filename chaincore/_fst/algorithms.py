"""The few algorithms that training graphs need. They run in the core.

OpenFst is never loaded for them: each wheel that holds it exports the same symbols with another
layout, so that kaldifst and Vosk, for example, cannot share a process.
"""

from typing import Literal

from chaincore import _core
from chaincore._fst.fst import Fst, arrays_of, fst_of_arrays


def sort_arcs(fst: Fst, *, by: Literal["input", "output"]) -> Fst:
    """The same FST, with each state's arcs sorted by their labels on one side."""
    result = fst_of_arrays(*_core.sort_arcs(arrays_of(fst), by == "output"))
    result._sorted_by = by
    return result


def compose(left: Fst, right: Fst) -> Fst:
    """Each path of `left`, joined with each of `right` that reads what it writes. It is trimmed.

    A large graph that is used often should come from `sort_arcs`, by the side that is matched.
    A call then takes only as long as the part of it that is visited.
    """
    if left._sorted_by != "output" and right._sorted_by != "input":
        left = sort_arcs(left, by="output")
    is_left_sorted = left._sorted_by == "output"
    return fst_of_arrays(*_core.compose(arrays_of(left), arrays_of(right), is_left_sorted))


def remove_epsilons(fst: Fst) -> Fst:
    """An equal FST, trimmed. Where several paths become one arc, the cheapest gives its cost."""
    return fst_of_arrays(*_core.remove_epsilons(arrays_of(fst)))


def determinize(fst: Fst, *, by_last_label: bool = False) -> Fst:
    """An acceptor with no costs and no epsilons, with one path for each sequence of labels.

    With `by_last_label`, all the arcs into a state share a label, and none leads to the start.
    """
    return fst_of_arrays(*_core.determinize(arrays_of(fst), by_last_label))


def trim(fst: Fst) -> Fst:
    """Only the states that lie on a path from the start to a final state, in their order."""
    return fst_of_arrays(*_core.trim(arrays_of(fst)))


def input_side(fst: Fst) -> Fst:
    """The acceptor of the input labels."""
    return fst_of_arrays(fst.start, fst.arcs, fst.final_costs)
