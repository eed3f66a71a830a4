"""From a stored model to a graph, with a node for each of its config lines."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from chaincore._errors import FormatError
from chaincore._nnet3.components import KINDS
from chaincore._nnet3.descriptor_parser import parse_descriptor
from chaincore._nnet3.graph import Graph, Node, in_required_order
from chaincore._nnet3.layers import ColumnRange, Layer, Parameters
from chaincore._nnet3.parameters import parameters_of
from chaincore._nnet3.stored import StoredModel, in_component

# A few bytes can name any dimension, and every frame takes that much memory.
_LARGEST_DIMENSION = 1 << 20
_KEYS = {
    "input-node": {"name", "dim"},
    "component-node": {"name", "component", "input"},
    "dim-range-node": {"name", "input-node", "dim-offset", "dim"},
    "output-node": {"name", "input"},
}


def compile_model(model: StoredModel) -> Graph:
    layers: dict[str, Layer] = {}
    parameters: dict[str, Parameters] = {}
    for name, component in model.components.items():
        with in_component(name, component.kind):
            layers[name] = KINDS[component.kind].build(component.fields)
            parameters[name] = parameters_of(component)
    configs = _parse_lines(model.node_lines)
    dims = _readable_dims(configs, layers)
    nodes = {}
    for name, config in configs.items():
        with _in_node(name):
            if config.keys() == _KEYS["input-node"]:
                _check_dimensions(dims[name])
            else:
                nodes[name] = _make_node(config, layers, dims)
                _check_dimensions(nodes[name].layer.input_dim, nodes[name].layer.output_dim)
    return Graph(
        input_dims={name: dim for name, dim in dims.items() if name not in nodes},
        output_dims={name: n.layer.output_dim for name, n in nodes.items() if name not in dims},
        nodes=in_required_order(nodes),
        parameters=parameters,
    )


def _readable_dims(
    configs: Mapping[str, Mapping[str, str]], layers: Mapping[str, Layer]
) -> dict[str, int]:
    """Of the nodes that others may read: all but the outputs."""
    dims = {}
    for name, config in configs.items():
        with _in_node(name):
            if "dim" in config:
                dims[name] = _integer(config, "dim", least=1)
            elif "component" in config:
                if config["component"] not in layers:
                    raise FormatError(f"there is no component {config['component']!r}")
                dims[name] = layers[config["component"]].output_dim
    return dims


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
    config: Mapping[str, str], layers: Mapping[str, Layer], dims: Mapping[str, int]
) -> Node:
    source = parse_descriptor(config["input" if "input" in config else "input-node"], dims)
    dim = sum(term.dim for term in source)
    if "component" in config:
        layer = layers[config["component"]]
        if layer.input_dim not in (0, dim):
            raise FormatError(f"its component takes dimension {layer.input_dim}, but gets {dim}")
        # A config must name an input even for a layer that reads nothing.
        return Node(source if layer.input_dim else (), layer, config["component"])
    if "dim-offset" in config:
        start, width = _integer(config, "dim-offset", least=0), dims[config["name"]]
        if start + width > dim:
            raise FormatError(f"it takes columns up to {start + width} of {dim}")
        return Node(source, ColumnRange(dim, width, start))
    return Node(source, Layer(dim, dim))


def _check_dimensions(*dims: int) -> None:
    if max(dims) > _LARGEST_DIMENSION:
        raise FormatError(f"its dimension, {max(dims)}, is past the limit of {_LARGEST_DIMENSION}")
