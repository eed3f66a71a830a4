"""The layers that training treats in a way of their own. All others are the same as in NumPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from chaincore._nnet3 import (
    BatchNorm,
    Call,
    Graph,
    Layer,
    Node,
    Normalize,
    NormOfGroups,
    StoredModel,
)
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
        frames = values.flatten(0, 1)
        if call.used.all():
            return self._normalized(frames, call).view(values.shape)
        rows = np.flatnonzero(np.broadcast_to(call.used, values.shape[:2]))
        used = torch.as_tensor(rows, device=frames.device)
        normalized = self._normalized(frames.index_select(0, used), call)
        return torch.zeros_like(frames).index_copy_(0, used, normalized).view(values.shape)

    def _normalized(self, frames: Tensor, call: Call) -> Tensor:
        blocks = widened(frames).reshape(-1, self.block_dim)
        output: Tensor
        output, mean, variance = _Normalization.apply(blocks, self.epsilon, self.target_rms)  # type: ignore[no-untyped-call]
        for name, statistic in {"running_mean": mean, "running_var": variance}.items():
            call.parameters[name].mul_(1 - _MOMENTUM).add_(statistic, alpha=_MOMENTUM)
        return output.reshape(frames.shape).to(frames.dtype)


class _Normalization(torch.autograd.Function):
    """Batch norm of (rows, dim), with the mean and the variance.

    torch's own takes less exact sums on the CPU, and autograd would make several more copies.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, epsilon: float, target_rms: float) -> tuple[Tensor, ...]:
        mean = x.mean(0)
        output = x - mean
        variance = output.square_().mean(0)
        inverse_deviation = (variance + epsilon).rsqrt()
        scale = target_rms * inverse_deviation
        ctx.save_for_backward(x, mean, inverse_deviation, scale)
        ctx.mark_non_differentiable(mean, variance)
        return torch.sub(x, mean, out=output).mul_(scale), mean, variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        x, mean, inverse_deviation, scale = ctx.saved_tensors
        result = x - mean
        slope = result.mul_(grad).mean(0) * inverse_deviation**2
        torch.sub(x, mean, out=result).mul_(-slope * scale).sub_(grad.mean(0) * scale)
        return result.addcmul_(grad, scale), None, None


@dataclass
class Widened(Layer):
    """Runs `inner` in float32 at least."""

    inner: Layer

    def map_frames(self, values: Tensor, call: Call) -> Tensor:
        output: Tensor = self.inner.map_frames(widened(values), call)
        return output.to(values.dtype)
