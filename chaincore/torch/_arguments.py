"""Converts callers' arguments for the operators, and the operators' results for callers."""

import warnings
from collections.abc import Sized

import torch
from torch import Tensor

from chaincore._errors import ChainWarning
from chaincore._objective import by_sequence, describe_failures

_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


def as_batch(name: str, output: Tensor, sequences: Sized | None) -> Tensor:
    """A (batch, frames, pdfs) view. Only a float type that no kernel reads is converted."""
    if not isinstance(output, Tensor):
        raise TypeError(f"{name} must be a Tensor, not {type(output).__name__}")
    if not output.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {output.dtype}")
    if output.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} must be on a CPU or a CUDA device, not on {output.device}")
    batch: Tensor = by_sequence(name, output, sequences)
    return batch if batch.dtype in _KERNEL_DTYPES else batch.float()


def needs_grad(output: Tensor) -> bool:
    return output.requires_grad and torch.is_grad_enabled()


def as_result(values: Tensor, output: Tensor) -> Tensor:
    return values if output.dtype == torch.float64 else values.float()


def is_concrete(tensor: Tensor) -> bool:
    """False while a program is being traced."""
    return not torch.compiler.is_compiling() and type(tensor) is Tensor


def warn_of_failures(status: Tensor) -> None:
    """Warns only on a CPU and outside a trace, since reading would stall a GPU or break a graph."""
    if is_concrete(status) and status.is_cpu and (message := describe_failures(status.numpy())):
        warnings.warn(message, ChainWarning, stacklevel=3)
