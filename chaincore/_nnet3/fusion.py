"""The fast form of a graph, in which matrix products do the work of the layers around them.

A pass over a wide layer's values costs a good part of its product. A TDNN-F layer has six: the
bias, the ReLU, batch norm's scale and shift, the bypass's scale, and the sum. This leaves two.
"""

from dataclasses import replace

import numpy as np

from chaincore._nnet3.descriptors import IfDefined, Reference, Sum, Term
from chaincore._nnet3.graph import Graph, Node, in_required_order
from chaincore._nnet3.layers import Layer, Nonlinearity, Parameters, ScaleAndShift
from chaincore._nnet3.linear_layers import Affine, Weighted
from chaincore._nnet3.ops import NUMPY

_SMALLEST_UNIT = 2.0**-40  # which leaves the values far from float32's largest


def fused(graph: Graph) -> Graph:
    """The result's parameters go by node, since nodes that shared a component may now differ."""
    graph = _without_bypass_scales(_with_followers_merged(graph))
    nodes, parameters = dict(graph.nodes), dict(graph.parameters)
    for name, node in graph.nodes.items():
        if isinstance(node.layer, Affine):
            nodes[name], parameters[name] = _with_all_in_the_weight(node, parameters[name])
            if not node.layer.shifts_products:  # BLAS packs this order faster
                parameters[name] = {k: np.asfortranarray(p) for k, p in parameters[name].items()}
    return replace(graph, nodes=nodes, parameters=parameters)


def _with_followers_merged(graph: Graph) -> Graph:
    """Merges a node into the one before it, where it is the only reader and the layers allow."""
    nodes: dict[str, Node] = {}
    parameters: dict[str, Parameters] = {}
    for name, node in graph.nodes.items():
        nodes[name] = replace(node, component=name)
        parameters[name] = graph.parameters[node.component] if node.component else {}
        match node.source:
            case [Reference(node=before, scale=1, time_maps=())] if (
                before in nodes and before in graph.read_once
            ):
                first = nodes[before].layer
                merged = _merged(first, parameters[before], node.layer, parameters[name])
                if merged is not None:
                    nodes[name] = replace(nodes.pop(before), component=name)
                    parameters[name] = merged
                    del parameters[before]
    return replace(graph, nodes=in_required_order(nodes), parameters=parameters)


def _merged(first: Layer, own: Parameters, second: Layer, other: Parameters) -> Parameters | None:
    """Parameters with which the first layer does the work of both, if there are any."""
    if type(second) is Layer:
        return own
    if not isinstance(first, Weighted):
        return None
    zeros = np.zeros(len(own["weight"]), np.float32)  # one for each channel
    if isinstance(second, Nonlinearity) and second.function == "relu":
        return {**own, "floor": own.get("floor", zeros).clip(min=0)}
    if not isinstance(second, ScaleAndShift) or len(zeros) % second.block_dim != 0:
        return None
    scale, shift = (np.resize(values, len(zeros)) for values in second.coefficients(other, NUMPY))
    merged = {
        "weight": own["weight"] * scale[:, None],
        "bias": own.get("bias", zeros) * scale + shift,
    }
    if "floor" not in own:
        return merged
    return merged | {"floor": own["floor"] * scale + shift} if (scale > 0).all() else None


def _without_bypass_scales(graph: Graph) -> Graph:
    """Computes z = a x + y as z / a = y / a + x, where y's own weights can do the dividing.

    Such a z is then kept in units of a, and whatever reads it scales it back.
    """
    units: dict[str, float] = {}
    sources, parameters = {}, dict(graph.parameters)
    for name, node in graph.nodes.items():
        match node.source:
            case [Sum(terms=(Reference() as x, Reference(scale=1) as y)) as total] if (
                type(node.layer) is Layer
                and name not in graph.output_dims
                and y.node in graph.read_once
                and y.node in graph.nodes
                and isinstance(graph.nodes[y.node].layer, Weighted)
                and _SMALLEST_UNIT < (unit := x.scale * units.get(x.node, 1)) <= 1
            ):
                units[name] = unit
                parameters[y.node] = {key: p / unit for key, p in parameters[y.node].items()}
                sources[name] = (replace(total, terms=(y, replace(x, scale=1))),)
    nodes = {
        name: replace(node, source=sources.get(name) or _scaled_back(node.source, units))
        for name, node in graph.nodes.items()
    }
    return replace(graph, nodes=nodes, parameters=parameters)


def _scaled_back(terms: tuple[Term, ...], units: dict[str, float]) -> tuple[Term, ...]:
    def scaled(term: Term) -> Term:
        match term:
            case Reference():
                return replace(term, scale=term.scale * units.get(term.node, 1))
            case Sum():
                return replace(term, terms=_scaled_back(term.terms, units))
            case IfDefined():
                return replace(term, term=scaled(term.term))
        return term

    return tuple(map(scaled, terms))


def _with_all_in_the_weight(node: Node, parameters: Parameters) -> tuple[Node, Parameters]:
    """An affine node's weight takes in the scale of its input, and the bias if the node widens."""
    parameters = dict(parameters)
    match node.source:
        case [Reference() as source] if source.scale != 1:
            parameters["weight"] = parameters["weight"] * source.scale
            node = replace(node, source=(replace(source, scale=1),))
    outputs, inputs = parameters["weight"].shape
    if "bias" in parameters and inputs < outputs:
        parameters["weight"] = np.column_stack([parameters["weight"], parameters.pop("bias")])
    return node, parameters
