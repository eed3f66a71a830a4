"""Where a module keeps its tensors: those of the component `a.b` are in the submodule `a.b`."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from chaincore._nnet3 import Graph, StoredModel, is_trainable


def add_tensors(root: nn.Module, model: StoredModel, graph: Graph) -> dict[str, str]:
    """Gives `root` copies of the parameters, and returns the path of each component's submodule.

    A part of a name that torch has a use for, such as `train`, gains an underscore.
    """
    paths: dict[str, str] = {}
    for component, arrays in graph.parameters.items():
        if not arrays:
            continue
        name = component
        while (path := _make_path(root, name)) in paths.values():  # as with `train` and `train_`
            name += "_"
        paths[component], holder = path, root.get_submodule(path)
        for key, array in arrays.items():
            if is_trainable(model.components[component]):
                holder.register_parameter(key, nn.Parameter(torch.tensor(array)))
            else:
                holder.register_buffer(key, torch.tensor(array))
    return paths


def _make_path(root: nn.Module, name: str) -> str:
    parent, parts = root, []
    for part in name.split("."):
        while part not in parent._modules and (part in _RESERVED or hasattr(parent, part)):
            part += "_"
        if part not in parent._modules:
            parent.add_module(part, nn.Module())
        parent = parent.get_submodule(part)
        parts.append(part)
    return ".".join(parts)


_RESERVED = {"", "weight", "bias", "running_mean", "running_var"}


def tied_to(outputs: dict[str, Tensor], tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """The same outputs, whose backward pass visits all these tensors but adds no gradient.

    DistributedDataParallel waits for every parameter, so without this a loss that leaves out a
    head, such as `output-xent`, would stop the next step.
    """
    if not (trained := [tensor for tensor in tensors if tensor.requires_grad]):
        return outputs
    zero = _Visit.apply(*trained)  # type: ignore[no-untyped-call]
    return {name: output + zero for name, output in outputs.items()}


class _Visit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        return tensors[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        return (None,) * len(ctx.needs_input_grad)
