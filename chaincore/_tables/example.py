"""A chain eg in memory, and what can be done to it."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._objective import Supervision
from chaincore._pickling import PicklesAsArguments
from chaincore._tables.heads import joint_query, language_of


@dataclass(eq=False, repr=False)
class ChainExample(PicklesAsArguments):
    """One entry of an archive of chain egs: a single sequence, or a minibatch.

    Attributes:
        key: The entry's key.
        inputs: For each name, (batch, frames, dim) float32, context included.
        input_times: For each name, (frames,): the `t` of each frame.
        supervisions: For each name, an FST for each sequence, with its length and weights.
        output_times: For each name, (output frames,): the `t` of each frame to compute.
        num_pdfs: For each name, the output dimension that the eg was made for.
    """

    key: str
    inputs: dict[str, NDArray[np.float32]]
    input_times: dict[str, NDArray[np.int32]]
    supervisions: dict[str, Supervision]
    output_times: dict[str, NDArray[np.int32]]
    num_pdfs: dict[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        shapes = {name: features.shape for name, features in self.inputs.items()}
        return f"<ChainExample {self.key!r}: inputs {shapes}, outputs {list(self.supervisions)}>"

    def _arguments(self) -> dict[str, Any]:
        return vars(self)


def structure_of(eg: ChainExample) -> Hashable:
    """Equal for egs that can be merged."""
    return (
        frozenset(
            (name, x.shape[1:], eg.input_times[name].tobytes()) for name, x in eg.inputs.items()
        ),
        frozenset(
            (name, eg.num_pdfs.get(name), t.tobytes()) for name, t in eg.output_times.items()
        ),
    )


def _describe_structure(eg: ChainExample) -> str:
    dims: dict[str, Any] = {name: x.shape[2] for name, x in eg.inputs.items()} | eg.num_pdfs
    return ", ".join(
        f"{name} {len(times)} x {dims.get(name, '?')}" + "".join(f" from t={t}" for t in times[:1])
        for name, times in (*eg.input_times.items(), *eg.output_times.items())
    )


def merge_egs(egs: Iterable[ChainExample]) -> ChainExample:
    """Makes one minibatch of all the egs' sequences, in order.

    Args:
        egs: They may be minibatches themselves, and their weights may differ.

    Returns:
        One example, whose inputs are (all the sequences, frames, dim). Its key ends in the
        `?lang=` of the egs' keys, if they have one.

    Raises:
        ValueError: If there are none, or they differ in names, dimensions or times.
    """
    egs = list(egs)
    if not egs:
        raise ValueError("egs is empty: there is nothing to merge")
    first, structure = egs[0], structure_of(egs[0])
    for eg in egs[1:]:
        if structure_of(eg) != structure:
            raise ValueError(
                f"only egs of one shape merge, but {first.key!r} has {_describe_structure(first)} "
                f"and {eg.key!r} has {_describe_structure(eg)}"
            )
    query = joint_query(eg.key for eg in egs)
    name = first.key.rpartition("?")[0] if language_of(first.key) else first.key
    return replace(
        first,
        key=first.key if len(egs) == 1 else f"merged-{name}-{len(egs)}{query}",
        inputs={name: np.concatenate([eg.inputs[name] for eg in egs]) for name in first.inputs},
        supervisions={
            name: Supervision.merge([eg.supervisions[name] for eg in egs])
            for name in first.supervisions
        },
    )


def shift_times(eg: ChainExample, shift: int) -> ChainExample:
    """As `nnet3-chain-copy-egs --frame-shift`: only times change, and not the i-vector's.

    Outputs move by the nearest multiple of their own spacing, which for a small shift is 0.
    """

    def output_shift(times: NDArray[np.int32]) -> int:
        spacing = int(times[1] - times[0]) if len(times) > 1 else 0
        return spacing and spacing * math.floor(shift / spacing + 0.5)

    return replace(
        eg,
        input_times={
            name: times if name == "ivector" else times + shift
            for name, times in eg.input_times.items()
        },
        output_times={name: t + output_shift(t) for name, t in eg.output_times.items()},
    )
