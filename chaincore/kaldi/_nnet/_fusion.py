"""The fast form of a graph, in which a matrix product takes in the ReLU and batch norm after it.

A pass over a wide layer's output costs a good part of its product, and this saves three of them.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from chaincore.kaldi._nnet._descriptors import Reference
from chaincore.kaldi._nnet._graph import Graph, Node, in_required_order
from chaincore.kaldi._nnet._layers import Layer, Nonlinearity, Parameters, ScaleAndShift
from chaincore.kaldi._nnet._linear_layers import Weighted
from chaincore.kaldi._nnet._ops import NUMPY


def fused(graph: Graph) -> Graph:
    """Merges a node into the one before it, where it is the only reader and the layers allow.

    The result's parameters go by node, since nodes that shared a component may now differ.
    """
    readers = Counter(name for node in graph.nodes.values() for name in node.dependencies)
    nodes: dict[str, Node] = {}
    parameters: dict[str, Parameters] = {}
    for name, node in graph.nodes.items():
        nodes[name] = replace(node, component=name)
        parameters[name] = graph.parameters[node.component] if node.component else {}
        match node.source:
            case [Reference(node=before, scale=1, time_maps=())] if (
                before in nodes and readers[before] == 1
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
