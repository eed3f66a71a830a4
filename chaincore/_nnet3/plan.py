"""The order in which to compute the frames that the outputs need."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from chaincore._nnet3.frames import Mask, Times, TimeSet
from chaincore._nnet3.graph import Graph
from chaincore._nnet3.trace import TimeSets, known_in, needed


class Step(NamedTuple):
    """One call of a node's layer."""

    name: str
    times: Times
    used: Mask
    source_times: Times


class Stage(NamedTuple):
    """One step of a node, or the many steps of the nodes of a recurrence."""

    steps: list[Step]
    is_recurrence: bool
    sources: set[str]  # the nodes of earlier stages that it reads
    results: set[str]  # its own nodes that later stages read, or that are outputs
    last_reads: set[str]  # the sources that no later stage reads


class Plan(NamedTuple):
    stages: list[Stage]
    times: TimeSets  # of each node that has any frames


def make_plan(graph: Graph, inputs: TimeSets, outputs: TimeSets) -> Plan:
    """inputs: the times given, for every input of the graph. outputs: the times wanted."""
    times = {name: read for name, read in needed(graph, inputs, outputs).items() if len(read.times)}
    stages, read_later = [], set(outputs)
    for stage in reversed(graph.stages):
        if not (names := [name for name in stage if name in times]):
            continue
        is_recurrence = graph.is_recurrence(stage)
        calls = _schedule(graph, names, times) if is_recurrence else [(stage[0], times[stage[0]])]
        steps = [Step(name, *at, graph.nodes[name].source_times(at.times)) for name, at in calls]
        sources = {s for name in names for s in graph.nodes[name].dependencies if s in times}
        sources.difference_update(names)
        results = read_later.intersection(names)
        stages.append(Stage(steps, is_recurrence, sources, results, sources - read_later))
        read_later |= sources
    return Plan(stages[::-1], times)


def _schedule(graph: Graph, names: list[str], times: TimeSets) -> Iterator[tuple[str, TimeSet]]:
    """The frames of a recurrence, each after those that it reads, and as many at once as may be."""
    sorter = TopologicalSorter(_frames_read(graph, names, times))
    try:
        sorter.prepare()
    except CycleError as error:
        name, time = error.args[1][0]
        raise ValueError(f"node {name!r} needs its own value at t = {time}") from None
    while ready := sorter.get_ready():
        by_node = defaultdict(list)
        for name, time in ready:
            by_node[name].append(time)
        for name, of_node in by_node.items():
            at = np.array(sorted(of_node), np.int64)
            yield name, TimeSet(at, times[name].has(at))
        sorter.done(*ready)


def _frames_read(
    graph: Graph, names: list[str], times: TimeSets
) -> Mapping[tuple[str, int], list[tuple[str, int]]]:
    """For each (node, time) of a recurrence, those of the recurrence that it reads."""
    read: dict[tuple[str, int], list[tuple[str, int]]] = {
        (name, time): [] for name in names for time in times[name].times.tolist()
    }
    for name in names:
        node = graph.nodes[name]
        readers = times[name].times.repeat(len(node.layer.offsets))
        # A step computes all sequences, even those that will not use it.
        for source, at, used in node.reads(TimeSet.of(times[name].times), known_in(times)):
            rows = used.any(axis=1)
            for reader, time in zip(readers[rows].tolist(), at[rows].tolist(), strict=True):
                if (source, time) in read:
                    read[name, reader].append((source, time))
    return read
