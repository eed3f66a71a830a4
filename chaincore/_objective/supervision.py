"""The numerator graphs of a batch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore import _core
from chaincore._arrays import INT32_MAX, Floats, Ints, as_float32, as_lengths, read_only
from chaincore._fst import Fst, FstLike
from chaincore._objective.keys import Keyed
from chaincore._objective.tracing import untraced
from chaincore._pickling import PicklesAsArguments


class SupervisionArrays(NamedTuple):
    """A supervision as plain data: C++'s SupervisionView, field for field."""

    state_offsets: Ints
    arc_offsets: Ints
    sources: Ints
    destinations: Ints
    pdfs: Ints
    costs: Floats
    final_costs: Floats
    starts: Ints
    lengths: Ints
    weights: Floats

    @property
    def weighted_frames(self) -> NDArray[np.float64]:
        return self.weights.astype(np.float64) * self.lengths


class _Graphs:
    """FSTs that are flattened once, when first scored, whatever lengths they are later given."""

    def __init__(self, fsts: tuple[Fst, ...]) -> None:
        self.fsts = fsts
        if len(fsts) > 1:  # one FST, as in each eg that is read, has lower limits of its own
            _check_total("states", sum(fst.num_states for fst in fsts))
            _check_total("arcs", sum(fst.num_arcs for fst in fsts))

    @cached_property
    def flat(self) -> tuple[Ints, Ints, Ints, Ints, Ints, Floats, Floats, Ints]:
        fsts = self.fsts
        words = np.concatenate([np.empty(0, np.int32), *(fst.arcs.view(np.int32) for fst in fsts)])
        sources, destinations, labels, costs = words.reshape(-1, 4).T.copy()
        return (
            np.cumsum([0, *(fst.num_states for fst in fsts)], dtype=np.int32),
            np.cumsum([0, *(fst.num_arcs for fst in fsts)], dtype=np.int32),
            sources,
            destinations,
            labels - 1,
            costs.view(np.float32),
            np.concatenate([np.empty(0, np.float32), *(fst.final_costs for fst in fsts)]),
            np.array([fst.start for fst in fsts], np.int32),
        )


class Supervision(Keyed, PicklesAsArguments):
    """The numerator graphs of a batch: for each sequence, an FST of what was said.

    It is immutable, safe to share between threads, and can be pickled.

    Args:
        fst_likes: For each sequence, anything that `Fst.read` takes. Labels are pdf-id + 1.
        lengths: (batch,) the number of frames in each sequence. None means all the frames of the
            network's output.
        weights: (batch,) factors on everything that a sequence contributes. None means 1.
        deriv_weights: (batch, frames) factors on the gradient, or an array (or None) for each
            sequence. As in Kaldi, only the training losses apply them.

    Raises:
        ValueError: The arguments differ in their number of sequences, a length or a weight is
            negative or not finite, or a sequence has fewer deriv weights than frames.
        FormatError: An FST's file is damaged.
        TypeError: `fst_likes` is one FST, and not a list.
    """

    __slots__ = ("_deriv_weights", "_graphs", "_lengths", "_weights")

    @untraced
    def __init__(
        self,
        fst_likes: Iterable[FstLike],
        lengths: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        deriv_weights: Iterable[ArrayLike | None] | None = None,
    ) -> None:
        if isinstance(fst_likes, Fst | str | bytes | os.PathLike):
            raise TypeError("a Supervision takes a list with one FST for each sequence")
        self._graphs = _Graphs(tuple(map(Fst.read, fst_likes)))
        self._lengths = None if lengths is None else as_lengths(lengths)
        self._weights = _as_weights("weights", np.ones(len(self)) if weights is None else weights)
        rows = [None] * len(self) if deriv_weights is None else deriv_weights
        self._deriv_weights = [
            None if row is None else _as_weights(f"deriv_weights[{b}]", row)
            for b, row in enumerate(rows)
        ]
        Keyed.__init__(self)
        self._check_sizes()

    @classmethod
    def _of_checked(
        cls,
        fsts: tuple[Fst, ...],
        lengths: Ints | None,
        weights: Floats,
        deriv_weights: list[Floats | None],
    ) -> Supervision:
        """Skips the checks, which cost as much as parsing an eg, for valid read-only arrays."""
        sup = object.__new__(cls)
        sup._graphs, sup._lengths, sup._weights = _Graphs(fsts), lengths, weights
        sup._deriv_weights = deriv_weights
        Keyed.__init__(sup)
        return sup

    @classmethod
    @untraced
    def merge(cls, supervisions: Iterable[Supervision]) -> Supervision:
        """Joins supervisions into one batch.

        Args:
            supervisions: The parts, which either all have lengths or all have none.

        Returns:
            A supervision of all their sequences, in order.

        Raises:
            ValueError: Some have lengths, and others do not.
        """
        parts = [part for part in supervisions if part.fsts]
        if not parts:
            return cls([], [])
        lengths = [part._lengths for part in parts if part._lengths is not None]
        if 0 < len(lengths) < len(parts):
            raise ValueError("cannot merge supervisions that have lengths with ones that do not")
        return cls._of_checked(
            tuple(fst for part in parts for fst in part.fsts),
            read_only(np.concatenate(lengths)) if lengths else None,
            read_only(np.concatenate([part._weights for part in parts])),
            [row for part in parts for row in part._deriv_weights],
        )

    @untraced
    def with_lengths(self, lengths: ArrayLike | None) -> Supervision:
        """Gives the sequences other lengths. This is cheap, since the graphs are shared.

        Args:
            lengths: (batch,) numbers of frames. None means all the frames of the network's output.

        Returns:
            A new supervision, with the same graphs and weights.

        Raises:
            ValueError: There is not one length for each sequence, or a length is negative or
                exceeds the sequence's deriv weights.
        """
        other = object.__new__(type(self))
        other._graphs, other._weights = self._graphs, self._weights
        other._deriv_weights = self._deriv_weights
        Keyed.__init__(other)
        other._lengths = None if lengths is None else as_lengths(lengths)
        other._check_sizes()
        return other

    @property
    def fsts(self) -> tuple[Fst, ...]:
        """The numerator FST of each sequence."""
        return self._graphs.fsts

    @property
    def lengths(self) -> Ints | None:
        """(batch,) the number of frames in each sequence, or None for all the output's frames."""
        return self._lengths

    @property
    def weights(self) -> Floats:
        """(batch,) the factor on everything that each sequence contributes."""
        return self._weights

    @property
    def deriv_weights(self) -> Floats | None:
        """(batch, frames) factors on the gradient, with 1 wherever none was given.

        It is None if no sequence has any.
        """
        sizes = [len(row) for row in self._deriv_weights if row is not None]
        if not sizes:
            return None
        frames = max(sizes if self._lengths is None else [*sizes, self._lengths.max()])
        matrix = np.ones((len(self), frames), np.float32)
        for b, row in enumerate(self._deriv_weights):
            if row is not None:
                matrix[b, : len(row)] = row
        return read_only(matrix)

    @property
    def min_lengths(self) -> Ints:
        """(batch,) the fewest frames that each numerator needs, or -1 if it has no path at all."""
        return _core.min_lengths(self._arrays(0))

    def __len__(self) -> int:
        """Returns the number of sequences."""
        return len(self._graphs.fsts)

    @untraced
    def __getitem__(self, index: int | slice | Sequence[int]) -> Supervision:
        """Returns a supervision of the chosen sequences, or of one sequence for an integer."""
        chosen = np.atleast_1d(np.arange(len(self))[index])
        return type(self)(
            [self.fsts[b] for b in chosen],
            None if self._lengths is None else self._lengths[chosen],
            weights=self._weights[chosen],
            deriv_weights=[self._deriv_weights[b] for b in chosen],
        )

    def __iter__(self) -> Iterator[Supervision]:
        """Yields each sequence as a supervision of its own."""
        return (self[b] for b in range(len(self)))

    def __repr__(self) -> str:
        frames = "no lengths" if self._lengths is None else f"{self._lengths.sum()} frames"
        return f"<Supervision: {len(self)} sequences, {frames}>"

    def _arrays(self, frames: int) -> SupervisionArrays:
        """Returns what the core takes. If there are no lengths, each sequence has `frames`."""
        lengths = np.full(len(self), frames, np.int32) if self._lengths is None else self._lengths
        return SupervisionArrays(*self._graphs.flat, lengths, self._weights)

    def _check_sizes(self) -> None:
        for name, values in (
            ("lengths", self._lengths),
            ("weights", self._weights),
            ("deriv_weights", self._deriv_weights),
        ):
            if values is not None and len(values) != len(self):
                raise ValueError(f"there are {len(self)} FSTs, but {len(values)} {name}")
        for b, row in enumerate(self._deriv_weights):
            if row is not None and self._lengths is not None and len(row) < self._lengths[b]:
                raise ValueError(
                    f"lengths[{b}] is {self._lengths[b]}, but deriv_weights[{b}] has {len(row)}"
                )

    def _arguments(self) -> dict[str, Any]:
        return {
            "fst_likes": self.fsts,
            "lengths": self._lengths,
            "weights": self._weights,
            "deriv_weights": self._deriv_weights,
        }


def _check_total(name: str, total: int) -> None:
    if total > INT32_MAX:
        raise ValueError(f"the supervision's FSTs have {total} {name}, but the limit is 2**31 - 1")


def _as_weights(name: str, values: ArrayLike) -> Floats:
    weights = as_float32(values)
    if weights.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {weights.shape}")
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[0]
        raise ValueError(f"{name}[{bad}] is {weights[bad]}, but must be finite and at least 0")
    return read_only(weights)
