"""Nnet3Module: a Kaldi model that trains in PyTorch, and is written back."""

import io
from collections.abc import Iterable
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._checks import as_integer
from chaincore._files import Name
from chaincore._nnet3 import (
    Nnet,
    model_bytes,
    parse_model,
    stored_model,
    with_parameters,
    write_model,
)
from chaincore._pickling import State, contents_of, with_version
from chaincore._tables import ChainExample, Stream
from chaincore.torch._nnet3._network import Network, Tensors
from chaincore.torch._nnet3._ops import TorchOps
from chaincore.torch._nnet3._orthonormal import orthonormal_step
from chaincore.torch._nnet3._tensors import add_tensors, tied_to
from chaincore.torch._nnet3._utterances import Utterances


class Nnet3Module(torch.nn.Module):
    """A Kaldi nnet3 model as a module, to train in PyTorch and to write back for Kaldi or Vosk.

    Parameters have their components' names and Kaldi's shapes, as in `tdnnf2.affine.weight`. Fixed
    components and batch norm's statistics are buffers. Dropout and SpecAugment are always off, so
    by default `train()` and `eval()` give the same outputs. The module pickles whole.

    Args:
        nnet: The model, as `kaldi.read_nnet` gives it. The module trains a copy of its parameters.
        frame_subsampling_factor: The frames of features to an output frame. Egs have their own.
        train_batch_norm: Whether, in training mode, batch norm uses each batch's statistics and
            updates its own. Padding never counts. The attribute of this name may be set later.

    Example:
        ```py
        module = Nnet3Module(kaldi.read_nnet("final.mdl"))
        outputs = module(features, ivectors, lengths)
        criterion(outputs["output"], sup, outputs["output-xent"]).backward()
        optimizer.step()
        module.constrain_orthonormal()
        module.write("tuned.mdl")
        ```
    """

    def __init__(
        self, nnet: Nnet, *, frame_subsampling_factor: int = 3, train_batch_norm: bool = False
    ) -> None:
        super().__init__()
        stored = stored_model(nnet)
        self.frame_subsampling_factor = as_integer(
            "frame_subsampling_factor", frame_subsampling_factor, least=1
        )
        self.train_batch_norm = train_batch_norm
        self._network = Network(stored)
        self._paths = add_tensors(self, stored, self._network.graph)

    def forward(
        self,
        features: Tensor | ArrayLike | ChainExample,
        ivectors: Tensor | ArrayLike | None = None,
        lengths: Tensor | ArrayLike | None = None,
        *,
        outputs: Iterable[str] | None = None,
    ) -> dict[str, Tensor]:
        """Runs the model on a padded batch of whole utterances, or on an eg.

        Each utterance gets what `nnet3-compute` gives it in one chunk, whatever else is in the
        batch. The inputs are moved to the module's device and type.

        Args:
            features: (batch, frames, dim), without context. Or an eg, which may be a minibatch,
                and which brings its own i-vectors and the times of its outputs.
            ivectors: (batch, dim), if the model takes i-vectors.
            lengths: (batch,), in frames of `features`. By default each has all the frames.
            outputs: The names wanted. By default all the model's, or for an eg those of its
                supervisions and their "-xent". In a chain2 model, "output" and "output-xent" mean
                the heads of the eg's language, or else of the language "default".

        Returns:
            For each name, (batch, ceil(frames / frame_subsampling_factor), dim). An utterance has
            ceil(length / frame_subsampling_factor) frames, and zeros after them.

        Raises:
            ValueError: A shape does not fit the model, the model has no such output, or the eg
                lacks some context. Also under `torch.export`, if a length is left open.
        """
        if torch.compiler.is_compiling():  # plans are made in NumPy, which is not worth tracing
            run = torch.compiler.disable(self._run)  # type: ignore[no-untyped-call]
            return run(features, ivectors, lengths, outputs)  # type: ignore[no-any-return]
        return self._run(features, ivectors, lengths, outputs)

    def _run(
        self, features: Any, ivectors: Any, lengths: Any, names: Iterable[str] | None
    ) -> dict[str, Tensor]:
        _check_sizes_are_known(features, ivectors, lengths)
        tensors = self._tensors()
        flat = [tensor for own in tensors.values() for tensor in own.values()]
        like = flat[0] if flat else features if torch.is_tensor(features) else torch.empty(0)
        ops = TorchOps(like.device, like.dtype)
        is_live = self.training and self.train_batch_norm
        runner = self._network.runner(tensors, ops, live_batch_norm=is_live)
        if not isinstance(features, ChainExample):
            step = self.frame_subsampling_factor
            dims = self._network.graph.input_dims
            batch = Utterances(
                features, ivectors, lengths, input_dims=dims, subsampling=step, ops=ops
            )
            outputs = runner.on_utterances(batch, names)
        elif ivectors is None and lengths is None:
            outputs = runner.on_eg(features, names)
        else:
            raise ValueError("an eg has its own i-vectors and lengths, so give it alone")
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        return tied_to(outputs, flat) if is_distributed else outputs

    def constrain_orthonormal(self) -> None:
        """Moves each of TDNN-F's constrained matrices one step towards being semi-orthogonal.

        These are the components with an `orthonormal-constraint`, apart from those that are
        frozen with `requires_grad_(False)`. Call it after the optimizer's step, every time or, as
        Kaldi does, one time in four.
        """
        for name, tensors in self._tensors().items():
            constraint = self._network.model.components[name].fields.get("OrthonormalConstraint")
            if constraint and (weight := tensors["weight"]).requires_grad:
                with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
                    weight.copy_(orthonormal_step(weight, float(constraint)))

    def write(self, path: Name, *, binary: bool = True) -> None:
        """Writes the model for Kaldi or Vosk: an `.mdl` if it was read from one, or else raw.

        Whatever has not changed is written as it was read, the transition model and the priors
        included. A batch norm that had no statistics gets those that the module used. The file
        appears whole or not at all.

        Args:
            path: A file, `-` or `| command`.
            binary: Whether to write Kaldi's binary form, or its text.

        Raises:
            ValueError: A parameter is not finite, or its shape has changed. The message names it.
        """
        read = self._network.graph.parameters
        changed = {
            name: {key: now for key, now in own.items() if not _is_copy(now, read[name][key])}
            for name, own in self._tensors().items()
        }
        write_model(with_parameters(self._network.model, changed), path, binary=binary)

    def _tensors(self) -> Tensors:
        """Looked up at each use, as `to`, `functional_call` and parametrizations replace them."""
        holders = {name: self.get_submodule(path) for name, path in self._paths.items()}
        return {
            name: {key: getattr(holder, key) for key in self._network.graph.parameters[name]}
            for name, holder in holders.items()
        }

    def extra_repr(self) -> str:
        """The dimensions and the options, for `print(module)`."""
        graph = self._network.graph
        return (
            f"{graph.input_dims} -> {graph.output_dims},"
            f" frame_subsampling_factor={self.frame_subsampling_factor},"
            f" train_batch_norm={self.train_batch_norm}"
        )

    def __getstate__(self) -> State:
        contents = super().__getstate__()  # type: ignore[no-untyped-call]
        contents["model"] = model_bytes(contents.pop("_network").model)
        return with_version(contents)

    def __setstate__(self, state: State) -> None:
        contents = contents_of(state, self)
        stream = Stream(io.BytesIO(contents.pop("model")))
        stream.read_header()
        super().__setstate__(contents)  # type: ignore[no-untyped-call]
        self._network = Network(parse_model(stream))


def _check_sizes_are_known(features: Any, ivectors: Any, lengths: Any) -> None:
    """`torch.export` runs the module on tensors with no values, and perhaps with no sizes."""
    sizes = [size for x in (features, ivectors) if isinstance(x, Tensor) for size in x.shape]
    are_lengths_open = isinstance(lengths, Tensor) and torch.compiler.is_compiling()
    if are_lengths_open or any(isinstance(size, torch.SymInt) for size in sizes):
        raise ValueError(
            "an Nnet3Module plans which frames of each layer to compute from the utterances' "
            "lengths, so it exports only with static shapes, and with `lengths` as None or a list. "
            "To export for any length, pad the features to one size, or run them in chunks"
        )


def _is_copy(tensor: Tensor, array: ArrayLike) -> bool:
    """A module in half precision has rounded its copies, but it has not trained them."""
    return torch.equal(tensor.cpu(), torch.tensor(array, device="cpu").to(tensor.dtype))
