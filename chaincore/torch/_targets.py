"""Takes the arguments of torch's `ctc_loss`, in all their forms, without waiting for a GPU."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from chaincore.torch._arguments import as_batch, is_readable, require, to_device

Lengths = Tensor | Sequence[int] | int


class TokenBatch(NamedTuple):
    """The last three are int64. They stay on the host if they all came from there."""

    nnet_output: Tensor  # (batch, frames, pdfs)
    ids: Tensor  # (batch, width)
    counts: Tensor  # (batch,) tokens
    lengths: Tensor  # (batch,) frames

    def on_one_device(self) -> "TokenBatch":
        y = self.nnet_output
        return TokenBatch(y, *(to_device(values, y.device) for values in self[1:]))


def as_token_batch(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
) -> TokenBatch:
    for name, value in (("log_probs", log_probs), ("targets", targets)):
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a Tensor, not {type(value).__name__}")
    if log_probs.ndim not in (2, 3):
        raise ValueError(
            "log_probs must be (frames, batch, tokens) or (frames, tokens), "
            f"but its shape is {tuple(log_probs.shape)}"
        )
    is_batched = log_probs.ndim == 3
    y = as_batch("log_probs", log_probs.transpose(0, 1) if is_batched else log_probs[None], None)
    lengths = _as_lengths("input_lengths", input_lengths, len(y))
    counts = _as_lengths("target_lengths", target_lengths, len(y))
    if targets.is_floating_point():
        require((targets.frac() == 0) | ~targets.isfinite(), "targets must be whole numbers")
    ids = targets.detach().long()
    if ids.ndim == 1:
        ids, counts = _pad(ids, counts, y.shape[1]) if is_batched else (ids[None], counts)
    if ids.ndim != 2 or len(ids) != len(y):
        raise ValueError(
            f"targets must be ({len(y)}, longest) or concatenated, as log_probs has {len(y)} "
            f"sequences on its second axis, but its shape is {tuple(targets.shape)}"
        )
    if not y.is_cpu:  # where the core cannot raise, check what is still on the host
        for name, values, most in (
            ("input_lengths", lengths, y.shape[1]),
            ("target_lengths", counts, ids.shape[1]),
        ):
            if is_readable(values):
                require((values >= 0) & (values <= most), f"{name} must be from 0 to {most}")
    batch = TokenBatch(y, ids, counts, lengths)
    return batch if ids.is_cpu and counts.is_cpu and lengths.is_cpu else batch.on_one_device()


def _as_lengths(name: str, given: Lengths, batch: int) -> Tensor:
    if given is None:
        raise TypeError(f"{name} must hold integers, not None")
    lengths = given if isinstance(given, Tensor) else torch.tensor(given, device="cpu")
    if lengths.numel() != batch:
        raise ValueError(
            f"{name} has {lengths.numel()} values, but log_probs has {batch} sequences: "
            "its shape must be (frames, batch, tokens)"
        )
    if batch and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"{name} must hold integers, not {lengths.dtype}")
    return lengths.reshape(batch).long()


def _pad(ids: Tensor, counts: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """Cuts concatenated targets into rows, and returns those and their counts."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise NotImplementedError("torch.jit.trace would fix the targets' width: pad them instead")
    require(counts >= 0, "target_lengths must not be negative")
    require(counts.sum() == len(ids), "target_lengths must add up to the length of 1-D targets")
    # Where the longest cannot be read, one token more than there are frames is as impossible as any
    # greater number.
    width = max([0, *counts.tolist()]) if is_readable(counts) else min(len(ids), frames + 1)
    device = counts.device if ids.is_cpu else ids.device
    ids, counts = to_device(ids, device), to_device(counts, device)
    places = (counts.cumsum(0) - counts)[:, None] + torch.arange(width, device=device)
    return ids[places.clamp(max=len(ids) - 1)], counts.clamp(max=width)
