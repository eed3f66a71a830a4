"""The algorithms on FSTs, against lists of all the paths of small acyclic graphs."""

from collections import Counter

import numpy as np
import pytest

import chaincore as cc
from chaincore._fst import compose, determinize, input_side, remove_epsilons, sort_arcs, trim

SEEDS = range(60)


def random_fst(rng):
    """Its costs are whole numbers, so that their sums are exact."""
    ends = np.sort([rng.choice(6, 2, replace=False) for _ in range(12)])
    inputs, outputs, costs = rng.integers(3, size=(3, len(ends)))
    arcs = np.column_stack([ends, inputs, costs])
    return cc.Fst.from_arcs(arcs, {3: 1, 5: 0}, output_labels=outputs)


def paths(fst):
    """Each path's input labels, output labels and cost, without the epsilons."""
    arcs = list(zip(fst.arcs.tolist(), fst.output_labels.tolist(), strict=True))
    found, pending = Counter(), [(fst.start, (), (), 0)]
    while pending:
        state, inputs, outputs, total = pending.pop()
        if state in fst.finals:
            labels = (tuple(filter(None, side)) for side in (inputs, outputs))
            found[(*labels, total + fst.finals[state])] += 1
        pending += [
            (dst, (*inputs, label), (*outputs, output), total + cost)
            for (src, dst, label, cost), output in arcs
            if src == state
        ]
    return found


def cheapest(fst):
    return {(inputs, outputs): cost for inputs, outputs, cost in sorted(paths(fst), reverse=True)}


def test_composition_has_each_pair_of_paths_once():
    for rng in map(np.random.default_rng, SEEDS):
        left, right = random_fst(rng), random_fst(rng)
        expected = Counter(
            (inputs, outputs, first + second)
            for inputs, written, first in paths(left).elements()
            for read, outputs, second in paths(right).elements()
            if written == read
        )
        assert paths(compose(left, right)) == expected
        assert paths(compose(left, sort_arcs(right, by="input"))) == expected


def test_removing_epsilons_keeps_the_cheapest_paths():
    for fst in map(random_fst, map(np.random.default_rng, SEEDS)):
        result = remove_epsilons(fst)
        assert cheapest(result) == cheapest(fst)
        assert (result.arcs["label"] | result.output_labels).all()


def test_cycles_of_epsilons():
    arcs = [(0, 1, 0, 1), (1, 0, 0, -1), (1, 2, 5, 2)]
    assert remove_epsilons(cc.Fst.from_arcs(arcs, {2: 0})).arcs.tolist() == [(0, 1, 5, 3)]
    with pytest.raises(ValueError, match="cycle of epsilon arcs whose cost is negative"):
        remove_epsilons(cc.Fst.from_arcs([*arcs, (1, 0, 0, -2)], {2: 0}))


@pytest.mark.parametrize("by_last_label", [False, True])
def test_determinizing_leaves_one_path_for_each_sequence(by_last_label):
    for fst in map(random_fst, map(np.random.default_rng, SEEDS)):
        result = determinize(fst, by_last_label=by_last_label)
        assert paths(result) == Counter({(inputs, inputs, 0) for inputs, _, _ in paths(fst)})
        assert len(set(result.arcs[["src", "label"]].tolist())) == result.num_arcs
        if by_last_label:
            assert len(set(result.arcs[["dst", "label"]].tolist())) == result.num_states - 1


def test_trimming():
    arcs = [(0, 1, 1, 0), (0, 3, 2, 0), (2, 3, 3, 0)]
    trimmed = trim(cc.Fst.from_arcs(arcs, {3: 1}, output_labels=[4, 5, 6]))
    assert (trimmed.num_states, paths(trimmed)) == (2, {((2,), (5,), 1): 1})
    assert paths(input_side(trimmed)) == {((2,), (2,), 1): 1}
    assert trim(cc.Fst.from_arcs(arcs, {2: 0})).num_states == 0
