"""From a model's config lines to its nodes, in an order in which they can be computed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from graphlib import CycleError, TopologicalSorter

import numpy as np

from chaincore._errors import FormatError
from chaincore.kaldi._nnet._descriptors import (
    Descriptor,
    Known,
    Reads,
    Reference,
    Scope,
    all_defined,
    parse_descriptor,
)
from chaincore.kaldi._nnet._frames import Floats, Frames, Mask, Times
from chaincore.kaldi._nnet._layers import Layer, SelectColumns

# A few bytes can name any dimension, and every frame takes that much memory.
_LARGEST_DIMENSION = 1 << 20
_KEYS = {
    "input-node": {"name", "dim"},
    "component-node": {"name", "component", "input"},
    "dim-range-node": {"name", "input-node", "dim-offset", "dim"},
    "output-node": {"name", "input"},
}


@dataclass(frozen=True)
class Node:
    source: Descriptor
    layer: Layer

    def defined(self, times: Times, known: Known) -> Mask:
        masks = (all_defined(self.source, times + by, known) for by in self.layer.required_offsets)
        return reduce(np.logical_and, masks)

    def source_times(self, times: Times, known: Known) -> Times:
        """Where the descriptor is evaluated, for outputs at `times`."""
        needed = []
        for offset in self.layer.offsets:
            shifted = times + offset
            if offset not in self.layer.required_offsets:
                shifted = shifted[all_defined(self.source, shifted, known)]
            needed.append(shifted)
        return np.unique(np.concatenate(needed))

    def reads(self, source_times: Times, known: Known) -> Reads:
        for term in self.source:
            yield from term.reads(source_times, known)

    def dependencies(self) -> list[str]:
        no_times = np.zeros(0, np.int64)
        return [name for name, _ in self.reads(no_times, lambda _, times: times == times)]

    def evaluate(self, times: Times, source_times: Times, scope: Scope) -> Floats:
        if len(times) == 0:
            return np.zeros((0, scope.batch, self.layer.output_dim), np.float32)
        parts = [term.evaluate(source_times, scope) for term in self.source]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        source = Frames(source_times, values)
        if set(self.layer.offsets) != set(self.layer.required_offsets):
            padding = [np.full(term.dim, term.constant, np.float32) for term in self.source]
            read = np.unique(np.add.outer(times, self.layer.offsets))
            source = source.padded(read, np.concatenate(padding))
        return self.layer.propagate(source, times)


@dataclass(frozen=True)
class Graph:
    input_dims: dict[str, int]
    nodes: dict[str, Node]  # all but the inputs, each after those that it reads
    outputs: list[str]


def build_graph(lines: Iterable[str], components: Mapping[str, Layer]) -> Graph:
    configs = _parse_lines(lines)
    dims = {}  # of the nodes that others may read
    for name, config in configs.items():
        with _in_node(name):
            if "dim" in config:
                dims[name] = _integer(config, "dim", least=1)
            elif "component" in config:
                if config["component"] not in components:
                    raise FormatError(f"there is no component {config['component']!r}")
                dims[name] = components[config["component"]].output_dim
    nodes = {}
    for name, config in configs.items():
        if config.keys() != _KEYS["input-node"]:
            with _in_node(name):
                nodes[name] = _make_node(config, components, dims)
                _check_dimensions(nodes[name].layer)
    return Graph(
        input_dims={name: dim for name, dim in dims.items() if name not in nodes},
        nodes=_fused(_sorted(nodes)),
        outputs=[name for name in nodes if name not in dims],
    )


@contextmanager
def _in_node(name: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"node {name!r}: {error}") from None


def _parse_lines(lines: Iterable[str]) -> dict[str, dict[str, str]]:
    configs: dict[str, dict[str, str]] = {}
    for line in lines:
        kind, *pairs = re.split(r"\s([\w-]+)=", line.partition("#")[0].strip())
        if not kind:
            continue
        config = dict(zip(pairs[::2], map(str.strip, pairs[1::2]), strict=True))
        config.pop("objective", None)  # of an output, in other kinds of training
        if config.keys() != _KEYS.get(kind.strip()):
            raise FormatError(f"expected the description of a node, found {line[:200]!r}")
        if config["name"] in configs:
            raise FormatError(f"two nodes are named {config['name']!r}")
        configs[config["name"]] = config
    return configs


def _integer(config: Mapping[str, str], key: str, *, least: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", config[key]) or int(config[key]) < least:
        raise FormatError(f"{key} must be an integer of at least {least}, but is {config[key]!r}")
    return int(config[key])


def _make_node(
    config: Mapping[str, str], components: Mapping[str, Layer], dims: Mapping[str, int]
) -> Node:
    source = parse_descriptor(config["input" if "input" in config else "input-node"], dims)
    dim = sum(term.dim for term in source)
    if "component" in config:
        layer = components[config["component"]]
        if layer.input_dim != dim:
            raise FormatError(f"its component takes dimension {layer.input_dim}, but gets {dim}")
        return Node(source, layer)
    if "dim-offset" in config:
        start, width = _integer(config, "dim-offset", least=0), dims[config["name"]]
        if start + width > dim:
            raise FormatError(f"it takes columns up to {start + width} of {dim}")
        return Node(source, SelectColumns(dim, width, slice(start, start + width)))
    return Node(source, Layer(dim, dim))


def _check_dimensions(layer: Layer) -> None:
    if (dim := max(layer.input_dim, layer.output_dim)) > _LARGEST_DIMENSION:
        raise FormatError(f"its dimension, {dim}, is past the limit of {_LARGEST_DIMENSION}")


def _sorted(nodes: dict[str, Node]) -> dict[str, Node]:
    sorter = TopologicalSorter({name: node.dependencies() for name, node in nodes.items()})
    try:
        return {name: nodes[name] for name in sorter.static_order() if name in nodes}
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise FormatError(f"recurrent models are not supported: {cycle}") from None


def _fused(nodes: dict[str, Node]) -> dict[str, Node]:
    """Merges a node into the one before it, where it is the only reader and the layers allow."""
    readers = Counter(name for node in nodes.values() for name in node.dependencies())
    fused: dict[str, Node] = {}
    for name, node in nodes.items():
        match node.source:
            case [Reference(node=before, scale=1, time_maps=())] if (
                before in fused
                and readers[before] == 1
                and (layer := fused[before].layer.fused_with(node.layer))
            ):
                fused[name] = Node(fused.pop(before).source, layer)
            case _:
                fused[name] = node
    return fused
