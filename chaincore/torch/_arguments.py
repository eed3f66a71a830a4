"""Converts callers' arguments for the operators, and the operators' results for callers."""

import warnings
from collections.abc import Sized
from typing import Literal

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from chaincore._errors import ChainWarning
from chaincore._objective import by_sequence, describe_failures

Reduction = Literal["mean", "sum", "none"]

_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


def as_batch(name: str, output: Tensor, sequences: Sized | None) -> Tensor:
    """A (batch, frames, pdfs) view. Only a float type that no kernel reads is converted."""
    if not isinstance(output, Tensor):
        raise TypeError(f"{name} must be a Tensor, not {type(output).__name__}")
    if not output.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {output.dtype}")
    if output.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} must be on a CPU or a CUDA device, not on {output.device}")
    # Otherwise torch would silently take an operator's slope to be 0.
    if unpack_dual(output).tangent is not None:  # type: ignore[no-untyped-call]
        raise NotImplementedError("chaincore has no forward-mode derivatives; use a backward pass")
    batch: Tensor = by_sequence(name, output, sequences)
    return batch if batch.dtype in _KERNEL_DTYPES else batch.float()


def check_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """Copies without waiting for a GPU, as a copy from pageable memory might."""
    if device.type == "cuda" and is_readable(values):
        # An expanded tensor cannot be pinned, and the caller may soon overwrite a pinned one.
        values = values.clone(memory_format=torch.contiguous_format).pin_memory()
    return values.to(device, non_blocking=device.type == "cuda")


def needs_grad(output: Tensor) -> bool:
    return output.requires_grad and torch.is_grad_enabled()


def as_result(values: Tensor, output: Tensor) -> Tensor:
    return values if output.dtype == torch.float64 else values.float()


def is_concrete(tensor: Tensor) -> bool:
    """False while a program is being traced."""
    return not torch.compiler.is_compiling() and type(tensor) is Tensor


def is_readable(tensor: Tensor) -> bool:
    """Whether the values can be read without stalling a GPU or breaking a compiled program."""
    return is_concrete(tensor) and tensor.is_cpu


def require(conditions: Tensor, message: str) -> None:
    """Raises if the conditions can be read, and otherwise leaves an assertion to their device."""
    if not is_readable(conditions):
        torch._assert_async(conditions.all(), message)
    elif not conditions.all():
        raise ValueError(message)


def warn_of_failures(status: Tensor) -> None:
    if is_readable(status) and (message := describe_failures(status.numpy())):
        warnings.warn(message, ChainWarning, stacklevel=3)
