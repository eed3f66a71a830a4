"""A network's nodes, and the order in which they can be computed."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from graphlib import CycleError, TopologicalSorter

import numpy as np

from chaincore._errors import FormatError
from chaincore._nnet3.descriptors import Descriptor, Reads, Reference, TimeMap, all_defined
from chaincore._nnet3.frames import Known, Mask, Times, TimeSet
from chaincore._nnet3.layers import Layer, Parameters


@dataclass(frozen=True)
class Node:
    source: Descriptor
    layer: Layer
    component: str | None = None  # under which the layer's parameters are found

    @cached_property
    def references(self) -> list[tuple[Reference, bool]]:
        """Each with whether the node is undefined without it."""
        return [reference for term in self.source for reference in term.references()]

    @cached_property
    def dependencies(self) -> list[str]:
        return [reference.node for reference, _ in self.references]

    @cached_property
    def is_padded(self) -> bool:
        return set(self.layer.offsets) != set(self.layer.required_offsets)

    @property
    def has_optional_reads(self) -> bool:
        return self.is_padded or not all(required for _, required in self.references)

    def defined(self, times: Times, known: Known) -> Mask:
        masks = (all_defined(self.source, times + by, known) for by in self.layer.required_offsets)
        return reduce(np.logical_and, masks)

    def source_times(self, times: Times) -> Times:
        """Where the layer reads the descriptor, for outputs at these increasing times."""
        if len(offsets := self.layer.offsets) == 1:
            return times + offsets[0]
        return np.unique(np.add.outer(times, offsets))

    def reads(self, outputs: TimeSet, known: Known) -> Reads:
        """Each read has a row for each output time, and within that for each of the offsets."""
        offsets = self.layer.offsets
        times = np.add.outer(outputs.times, offsets).ravel()
        used = outputs.mask.repeat(len(offsets), axis=0)
        if self.is_padded:
            required = np.tile(np.isin(offsets, self.layer.required_offsets), len(outputs.times))
            used = used & (required[:, None] | all_defined(self.source, times, known))
        for term in self.source:
            yield from term.reads(times, used, known)


@dataclass(frozen=True)
class Graph:
    input_dims: dict[str, int]
    output_dims: dict[str, int]
    nodes: dict[str, Node]  # all but the inputs, each after those that it cannot do without
    parameters: dict[str, Parameters]  # NumPy's, by component

    @cached_property
    def stages(self) -> list[list[str]]:
        """The nodes of each recurrence together, and any other alone; each after what it reads."""
        return _strongly_connected(self.nodes)

    @cached_property
    def read_once(self) -> set[str]:
        """The nodes that a single reference reads."""
        readers = Counter(name for node in self.nodes.values() for name in node.dependencies)
        return {name for name, count in readers.items() if count == 1}

    def is_recurrence(self, stage: list[str]) -> bool:
        return len(stage) > 1 or stage[0] in self.nodes[stage[0]].dependencies

    @cached_property
    def is_recurrent(self) -> bool:
        return any(map(self.is_recurrence, self.stages))

    @cached_property
    def has_optional_reads(self) -> bool:
        """Whether an output may change when the inputs reach further than they must."""
        return any(node.has_optional_reads for node in self.nodes.values())

    @cached_property
    def modulus(self) -> int:
        """Moving the inputs in time by a multiple of this only moves the outputs."""
        return math.lcm(*{by for _, (kind, by) in self.time_maps() if kind == "round"})

    def time_maps(self) -> Iterator[tuple[str, TimeMap]]:
        """Each with the node that is read through it."""
        for node in self.nodes.values():
            for reference, _ in node.references:
                yield from ((reference.node, time_map) for time_map in reference.time_maps)


def in_required_order(nodes: Mapping[str, Node]) -> dict[str, Node]:
    required = {
        name: [reference.node for reference, is_required in node.references if is_required]
        for name, node in nodes.items()
    }
    try:
        order = list(TopologicalSorter(required).static_order())
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise FormatError(f"a recurrence has no IfDefined to begin at: {cycle}") from None
    return {name: nodes[name] for name in order if name in nodes}


def _strongly_connected(nodes: Mapping[str, Node]) -> list[list[str]]:
    """Kosaraju's algorithm. Within a stage, the nodes keep their order."""
    readers: dict[str, list[str]] = {name: [] for name in nodes}
    sources = {name: [s for s in node.dependencies if s in nodes] for name, node in nodes.items()}
    for name in nodes:
        for source in sources[name]:
            readers[source].append(name)
    seen: set[str] = set()
    finished = [name for root in reversed(readers) for name in _postorder(root, readers, seen)]
    seen.clear()
    stages = [_postorder(root, sources, seen) for root in reversed(finished)]
    position = {name: index for index, name in enumerate(nodes)}
    return [sorted(stage, key=position.__getitem__) for stage in stages if stage]


def _postorder(root: str, edges: Mapping[str, list[str]], seen: set[str]) -> list[str]:
    """The nodes that `root` leads to and that are not yet `seen`, as a deep search leaves them."""
    order, stack = [], [(root, False)]
    while stack:
        name, is_done = stack.pop()
        if is_done:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            stack += [(name, True), *((following, False) for following in edges[name])]
    return order
