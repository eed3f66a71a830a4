"""The components that Kaldi has for the backward pass alone: they scale, clip or cut a gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from chaincore._nnet3 import Call, Component, Layer, Times
from chaincore.torch._nnet3._ops import widened


@dataclass
class Scaling:
    factor: float

    def __call__(self, gradient: Tensor, times: Times) -> Tensor:
        return gradient * self.factor


@dataclass
class Clipping:
    """Bounds the norm of each frame's gradient, or else each of its elements."""

    threshold: float
    by_norm: bool

    def __call__(self, gradient: Tensor, times: Times) -> Tensor:
        if self.by_norm:
            norms: Tensor = gradient.norm(dim=2, keepdim=True)
            return gradient / (norms / self.threshold).clamp(min=1)
        return gradient.clamp(-self.threshold, self.threshold)


@dataclass
class Truncation:
    """Bounds each frame's norm, and once in `zeroing_interval` frames drops a large gradient."""

    clipping_threshold: float
    zeroing_threshold: float
    zeroing_interval: int
    recurrence_interval: int

    def __call__(self, gradient: Tensor, times: Times) -> Tensor:
        # Each sequence has its boundaries a frame later than the one before it.
        device, interval = gradient.device, self.zeroing_interval
        own = torch.tensor(times, device=device)[:, None] - torch.arange(
            gradient.shape[1], device=device
        )
        crosses = own // interval != (own - self.recurrence_interval) // interval
        norms = gradient.norm(dim=2)
        scales: Tensor = (self.clipping_threshold / norms).clamp(max=1)
        is_dropped = crosses & (norms > self.zeroing_threshold)
        return gradient * scales.masked_fill(is_dropped, 0)[..., None]


Rule = Scaling | Clipping | Truncation


def gradient_rule(component: Component) -> Rule | None:
    fields = component.fields
    match component.kind:
        case "NoOpComponent" if (factor := float(fields.get("BackpropScale", 1))) != 1:
            return Scaling(factor)
        case "ClipGradientComponent" if (threshold := float(fields["ClippingThreshold"])) >= 0:
            by_norm = fields.get("NormBasedClipping", False)
            return Clipping(threshold, by_norm) if threshold else Scaling(0)
        case "BackpropTruncationComponent":
            clipping, zeroing = (
                float(fields[tag]) if fields[tag] > 0 else math.inf
                for tag in ("ClippingThreshold", "ZeroingThreshold")
            )
            intervals = fields["ZeroingInterval"], fields["RecurrenceInterval"]
            return Truncation(clipping, zeroing, *intervals)
    return None


@dataclass
class WithGradientRule(Layer):
    """Runs `inner`, and applies `rule` to the (times, batch, dim) gradient of its input."""

    inner: Layer
    rule: Rule

    def map_frames(self, values: Tensor, call: Call) -> Tensor:
        # Training in float16 multiplies the loss by thousands, which would pass every threshold.
        applies = isinstance(self.rule, Scaling) or not _is_float16(values)
        if applies and values.requires_grad:
            values = _ChangeGradient.apply(values, partial(self.rule, times=call.times))  # type: ignore[no-untyped-call]
        output: Tensor = self.inner.map_frames(values, call)
        return output


def _is_float16(values: Tensor) -> bool:
    device = values.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device) == torch.float16
    return values.dtype == torch.float16


class _ChangeGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.change = change
        return values.view_as(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.change(widened(gradient)).to(gradient.dtype), None
