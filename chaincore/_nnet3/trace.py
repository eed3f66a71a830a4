"""Which frames of which nodes the outputs need.

IfDefined, convolutions and attention take some frames only if the inputs allow it. So `needed`
traces all that might be read, finds how much of that can be computed, and traces again.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from chaincore._nnet3.frames import NO_TIMES, Known, Mask, Times, TimeSet, everywhere
from chaincore._nnet3.graph import Graph, Node

TimeSets = Mapping[str, TimeSet]

# Each node may double the frames that the one before it must give.
MOST_CONTEXT = 1 << 16


def known_in(sets: TimeSets) -> Known:
    return lambda name, times: sets.get(name, NO_TIMES).has(times)


def required(graph: Graph, outputs: TimeSets) -> TimeSets:
    """The frames that the outputs cannot do without."""
    trace = _Trace(outputs, _count(outputs), known_in({}))
    for name, node in reversed(graph.nodes.items()):
        trace.follow(node, trace.read[name])
    return trace.read


def needed(graph: Graph, inputs: TimeSets, outputs: TimeSets) -> TimeSets:
    """The frames that the outputs read, given these inputs."""
    least = required(graph, outputs)
    for name in graph.input_dims:
        _check_input(name, least[name], inputs[name])
    if not graph.has_optional_reads or _count(outputs) == 0:
        return least

    wanted, span = _wanted(graph, inputs, outputs)
    computable = dict(inputs)
    for name, node in graph.nodes.items():
        times = wanted[name].times
        computable[name] = TimeSet.of(times, node.defined(times, known_in(computable)))

    trace = _Trace(outputs, _count(inputs) + _count(outputs), known_in(computable))
    for stage in reversed(graph.stages):
        if graph.is_recurrence(stage):
            trace.follow_recurrence({name: graph.nodes[name] for name in stage}, span)
        else:
            trace.follow(graph.nodes[stage[0]], trace.read[stage[0]])
    return trace.read


class _Trace:
    """The times at which each node is read, gathered from the outputs back to the inputs."""

    def __init__(self, outputs: TimeSets, num_frames: int, known: Known) -> None:
        self.read = defaultdict(lambda: NO_TIMES, outputs)
        self._most, self._known = num_frames + MOST_CONTEXT, known

    def check_size(self, name: str, size: int) -> None:
        if size > self._most:
            raise ValueError(
                f"the model's context at {name!r} is past the limit of {MOST_CONTEXT} frames"
            )

    def add(self, name: str, times: TimeSet) -> None:
        self.read[name] = self.read[name].union(times)
        self.check_size(name, len(self.read[name].times))

    def follow(self, node: Node, outputs: TimeSet) -> None:
        if len(outputs.times):
            for source, times, used in node.reads(outputs, self._known):
                self.add(source, TimeSet.of(times, used))

    def follow_recurrence(self, nodes: dict[str, Node], span: range) -> None:
        """Goes round until nothing new is read. The recurrence must begin within `span`."""
        followed = dict.fromkeys(nodes, NO_TIMES)
        while any(followed[name] is not self.read[name] for name in nodes):
            for name, node in reversed(nodes.items()):
                new, followed[name] = self.read[name].without(followed[name]), self.read[name]
                self.follow(node, new)
        for name, node in nodes.items():
            for source, times, used in node.reads(self.read[name], _all_known):
                outside = (times < span.start) | (times >= span.stop)
                if source in nodes and used[outside].any():
                    raise ValueError(f"the recurrence through {name!r} never comes to a beginning")


def _all_known(name: str, times: Times) -> Mask:
    return everywhere(times)


def _count(sets: TimeSets) -> int:
    return sum(len(times) for times, _ in sets.values())


def _wanted(graph: Graph, inputs: TimeSets, outputs: TimeSets) -> tuple[TimeSets, range]:
    """All the frames that might be read, and the span of time that a recurrence is allowed."""
    given = np.concatenate([times for times, _ in (*inputs.values(), *outputs.values())])
    reach = _reach(graph)
    span = range(int(given.min()) - reach, int(given.max()) + reach + 1)
    of_any_sequence = {name: TimeSet.of(times) for name, (times, _) in outputs.items()}
    trace = _Trace(of_any_sequence, len(given), _all_known)
    for stage in reversed(graph.stages):
        if graph.is_recurrence(stage):
            for name in stage:
                trace.check_size(name, len(span))
                trace.add(name, TimeSet.of(np.arange(span.start, span.stop)))
        for name in reversed(stage):
            trace.follow(graph.nodes[name], trace.read[name])
    return trace.read, span


def _reach(graph: Graph) -> int:
    """All the nodes' moves in time, end to end: no path that visits a node once goes further."""
    moves = sum(abs(time_map.by) for _, time_map in graph.time_maps())
    return moves + sum(max(map(abs, node.layer.offsets)) for node in graph.nodes.values())


def _check_input(name: str, least: TimeSet, given: TimeSet) -> None:
    if len(missing := least.without(given).times) == 0:
        return
    if len(given.times) == 0:
        raise ValueError(f"the model needs the input {name!r}, which is missing")
    raise ValueError(
        f"the model needs {name!r} from t = {least.times[0]} to {least.times[-1]}, but the input,"
        f" which runs from {given.times[0]} to {given.times[-1]}, lacks t = {missing[0]}"
    )
