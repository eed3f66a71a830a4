"""Weighted graphs."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore import _core
from chaincore._arrays import ARC_DTYPE, Floats, Ints, as_float32, as_int32, read_only
from chaincore._files import atomic_write
from chaincore._fst.k2 import convert_k2
from chaincore._fst.source import FstSource, parse_source
from chaincore._pickling import PicklesAsArguments, State, contents_of

if TYPE_CHECKING:
    from typing_extensions import Buffer

_FINAL_DTYPE = np.dtype([("state", "i4"), ("cost", "f4")])


class Fst(PicklesAsArguments):
    """An immutable weighted acceptor, whose labels are pdf-id + 1 and whose weights are costs.

    A cost is -ln(probability). Make an `Fst` with `read`, `from_arcs` or `from_k2`. It can hold a
    transducer's output labels too, which the objective ignores.
    """

    __slots__ = ("_arcs", "_final_costs", "_output_labels", "_sorted_by", "_start")

    _start: int
    _arcs: NDArray[np.void]
    _final_costs: Floats  # one a state; inf where it is not final
    _output_labels: Ints | None  # None in an acceptor
    _sorted_by: Literal["input", "output"] | None  # as far as is known

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("make an Fst with Fst.read, Fst.from_arcs or Fst.from_k2")

    def _adopt(
        self,
        start: int,
        arcs: NDArray[np.void],
        final_costs: Floats,
        output_labels: Ints | None = None,
    ) -> Fst:
        self._start, self._arcs, self._final_costs = start, read_only(arcs), read_only(final_costs)
        self._output_labels = None if output_labels is None else read_only(output_labels)
        self._sorted_by = None
        return self

    @classmethod
    def read(
        cls, source: FstLike, *, acceptor: bool | None = None, keep_output_labels: bool = False
    ) -> Fst:
        """Reads an FST from OpenFst's binary format or `fstprint`'s text, plain or gzipped.

        Args:
            source: A path, "file.ark:offset", bytes, a binary file, an `Fst`, or a graph of
                pynini, pywrapfst or kaldifst.
            acceptor: Whether a text's fourth column is a cost (True) or an output label (False).
                It is needed only for the rare text that could be either.
            keep_output_labels: Whether a transducer keeps its output labels. By default it
                becomes an acceptor of its input labels.

        Returns:
            The FST, which is `source` itself if that is an `Fst`.

        Raises:
            FormatError: The data is damaged, or in a format that is not supported.
            OSError: The file cannot be read.
            TypeError: `source` is none of the above.
        """
        if isinstance(source, Fst):
            return source
        return fst_of_arrays(*parse_source(source, acceptor, keep_output_labels))

    @classmethod
    def from_arcs(
        cls,
        arcs: Iterable[Sequence[float]] | NDArray[Any],
        finals: Mapping[int, float],
        *,
        start: int = 0,
        output_labels: ArrayLike | None = None,
    ) -> Fst:
        """Makes an FST from a list of its arcs.

        Args:
            arcs: (src, dst, label, cost) rows in any order, or another FST's `arcs`.
            finals: {state: cost} for the final states.
            start: The start state.
            output_labels: One for each arc, to make a transducer.

        Returns:
            The FST, whose states run from 0 to the highest that is named.

        Raises:
            ValueError: A state or a label is negative or not whole, or a cost is NaN or -inf.
            TypeError: `finals` is not a mapping.
        """
        if not isinstance(finals, Mapping):
            raise TypeError(f"finals must be {{state: cost}}, not {type(finals).__name__}")
        final_states = np.empty(len(finals), _FINAL_DTYPE)
        final_states["state"] = as_int32("final states", list(finals))
        final_states["cost"] = as_float32(list(finals.values()))
        arcs, start = _as_arcs(arcs), int(as_int32("start", start))
        outputs = as_int32("output_labels", [] if output_labels is None else output_labels)
        if output_labels is not None and outputs.shape != arcs.shape:
            raise ValueError(
                f"there are {len(arcs)} arcs, but output_labels has the shape {outputs.shape}"
            )
        return fst_of_arrays(*_core.make_fst(arcs, final_states, start, outputs))

    @classmethod
    def from_k2(cls, fsa: Any) -> Fst:
        """Converts one of k2's graphs, without importing k2.

        Args:
            fsa: One `k2.Fsa`, or its `as_dict()`, whose labels are pdf-ids.

        Returns:
            A copy with the same state numbers. Labels are 1 higher, costs are minus the scores,
            and an arc labelled -1 has become a final cost.

        Raises:
            ValueError: `fsa` is an `FsaVec`, or has a label below -1.
            TypeError: `fsa` is not one of k2's graphs.
        """
        return cls.from_arcs(*convert_k2(fsa))

    @property
    def start(self) -> int:
        """The start state, or -1 if there is none."""
        return self._start

    @property
    def num_states(self) -> int:
        """The number of states."""
        return len(self._final_costs)

    @property
    def num_arcs(self) -> int:
        """The number of arcs."""
        return len(self._arcs)

    @property
    def arcs(self) -> NDArray[np.void]:
        """A read-only (num_arcs,) array with the fields src, dst, label and cost, sorted by src."""
        return self._arcs

    @property
    def output_labels(self) -> Ints:
        """A read-only (num_arcs,) array. An acceptor's output labels are its labels."""
        return self._arcs["label"] if self._output_labels is None else self._output_labels

    @property
    def final_costs(self) -> Floats:
        """A read-only (num_states,) array, with inf for the states that are not final."""
        return self._final_costs

    @property
    def finals(self) -> dict[int, float]:
        """The final states and their costs, as {state: cost}."""
        states = np.flatnonzero(np.isfinite(self._final_costs))
        return dict(zip(states.tolist(), self._final_costs[states].tolist(), strict=True))

    def to_bytes(self) -> bytes:
        """Returns the FST as an OpenFst `vector` file."""
        return _core.serialize_fst(arrays_of(self))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the FST in OpenFst's binary format. The file appears whole or not at all.

        Args:
            path: Where to write. The file is gzipped if its name ends in ".gz".

        Raises:
            OSError: The file cannot be written, or is read-only.
        """
        contents = self.to_bytes()
        with atomic_write(path) as file:
            file.write(gzip.compress(contents) if Path(path).suffix == ".gz" else contents)

    def __repr__(self) -> str:
        return f"<Fst: {self.num_states} states, {self.num_arcs} arcs>"

    def _arguments(self) -> dict[str, Any]:
        names = ("start", "arcs", "final_costs", "output_labels")
        return dict(zip(names, arrays_of(self), strict=False))

    def __setstate__(self, state: State) -> None:
        self._adopt(**contents_of(state, self))


FstLike = Fst | FstSource


def fst_of_arrays(
    start: int, arcs: NDArray[np.void], final_costs: Floats, output_labels: Ints | None = None
) -> Fst:
    """Takes over contiguous arrays that are known to be sound, with the arcs sorted by `src`."""
    return object.__new__(Fst)._adopt(start, arcs, final_costs, output_labels)


def arrays_of(fst: Fst) -> _core._FstArrays:
    """The form in which the core takes an FST."""
    if fst._output_labels is None:
        return fst.start, fst.arcs, fst.final_costs
    return fst.start, fst.arcs, fst.final_costs, fst._output_labels


def parse_binary_fst(buffer: Buffer, start: int = 0) -> tuple[Fst, int]:
    """The FST at `start` and the position after it. Raises TruncatedError if the buffer ends."""
    arrays, end = _core.parse_binary_fst(buffer, start)
    return fst_of_arrays(*arrays), end


def _as_arcs(arcs: Iterable[Sequence[float]] | NDArray[Any]) -> NDArray[np.void]:
    if isinstance(arcs, np.ndarray) and arcs.dtype == ARC_DTYPE:
        return arcs
    if not isinstance(arcs, np.ndarray) or arcs.dtype.names:
        arcs = [tuple(arc) for arc in arcs]
        if bad := [arc for arc in arcs if len(arc) != 4]:
            raise ValueError(f"an arc is (src, dst, label, cost), not {bad[0]}")
    table = np.asarray(arcs, np.float64) if len(arcs) else np.empty((0, 4))
    if table.ndim != 2 or table.shape[1] != 4:
        raise ValueError(f"arcs must be (src, dst, label, cost) rows, not the shape {table.shape}")
    converted = np.empty(len(table), ARC_DTYPE)
    for column, field in enumerate(("src", "dst", "label")):
        converted[field] = as_int32(f"each arc's {field}", table[:, column])
    converted["cost"] = as_float32(table[:, 3])
    return converted
