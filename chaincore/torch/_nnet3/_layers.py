"""The layers that training treats in a way of their own. All others are the same as in NumPy."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from chaincore.kaldi._nnet._graph import Graph, Node
from chaincore.kaldi._nnet._layers import BatchNorm, Call, Layer, Normalize, NormOfGroups, in_blocks
from chaincore.kaldi._nnet._stored import StoredModel
from chaincore.torch._nnet3._gradient_rules import WithGradientRule, gradient_rule
from chaincore.torch._nnet3._ops import widened

_MOMENTUM = 0.1  # a batch's share in the running statistics, as in torch.nn.BatchNorm1d


def for_torch(graph: Graph, model: StoredModel, *, live_batch_norm: bool) -> Graph:
    """The graph with these layers in place. The two graphs have the same plans."""

    def adapted(node: Node) -> Layer:
        layer = node.layer
        if isinstance(layer, BatchNorm) and live_batch_norm:
            return LiveBatchNorm(**vars(layer))
        if isinstance(layer, Normalize | NormOfGroups):
            return Widened(layer.input_dim, layer.output_dim, layer)
        if node.component and (rule := gradient_rule(model.components[node.component])):
            return WithGradientRule(layer.input_dim, layer.output_dim, layer, rule)
        return layer

    nodes = {name: replace(node, layer=adapted(node)) for name, node in graph.nodes.items()}
    return replace(graph, nodes=nodes)


class LiveBatchNorm(BatchNorm):
    """Normalizes by the batch's own frames, padding apart, and moves the running statistics."""

    def map_frames(self, values: Tensor, call: Call) -> Tensor:
        frames = in_blocks(values, self.block_dim).flatten(0, 1)
        if not call.used.all():
            used = np.flatnonzero(np.broadcast_to(call.used, values.shape[:2]))
            frames = call.ops.take(frames, used, 0)
        frames = widened(frames).flatten(0, 1)
        mean = frames.mean(0)
        statistics = {"running_mean": mean, "running_var": (frames - mean).square().mean(0)}
        with torch.no_grad():
            for name, statistic in statistics.items():
                call.parameters[name].mul_(1 - _MOMENTUM).add_(statistic, alpha=_MOMENTUM)
        output: Tensor = super().map_frames(values, call._replace(parameters=statistics))
        return output.to(values.dtype)


@dataclass
class Widened(Layer):
    """Runs `inner` in float32 at least."""

    inner: Layer

    def map_frames(self, values: Tensor, call: Call) -> Tensor:
        output: Tensor = self.inner.map_frames(widened(values), call)
        return output.to(values.dtype)
