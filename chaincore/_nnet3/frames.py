"""Sets of times, and values at them: what flows between the nodes of a network."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._nnet3.ops import Array, ArrayOps

Times = NDArray[np.int64]
Floats = NDArray[np.float32]
# (times, sequences), or (times, 1) for all sequences alike. Only ragged batches need the first.
Mask = NDArray[np.bool_]
Known = Callable[[str, Times], Mask]  # at which of these times a node has a value


def everywhere(times: Times) -> Mask:
    return np.ones((len(times), 1), bool)


class TimeSet(NamedTuple):
    """A set of times for each sequence."""

    times: Times  # increasing: those that some sequence has
    mask: Mask

    @staticmethod
    def of(times: Times, mask: Mask | None = None) -> "TimeSet":
        """The times may come in any order, and more than once."""
        mask = everywhere(times) if mask is None else mask
        rows = np.flatnonzero(mask.any(axis=1))
        rows = rows[np.argsort(times[rows], kind="stable")]
        times, mask = times[rows], mask[rows]
        if len(repeats := np.flatnonzero(times[1:] == times[:-1])) == 0:
            return TimeSet(times, mask)
        firsts = np.delete(np.arange(len(times)), repeats + 1)
        return TimeSet(times[firsts], np.logical_or.reduceat(mask, firsts))

    def has(self, times: Times) -> Mask:
        if len(self.times) == 0:
            return ~everywhere(times)
        rows = np.minimum(self.times.searchsorted(times), len(self.times) - 1)
        found: Mask = self.mask[rows] & (self.times[rows] == times)[:, None]
        return found

    def union(self, other: "TimeSet") -> "TimeSet":
        if len(self.times) == 0:
            return other
        width = max(self.mask.shape[1], other.mask.shape[1])
        masks = [np.broadcast_to(mask, (len(mask), width)) for mask in (self.mask, other.mask)]
        return TimeSet.of(np.concatenate([self.times, other.times]), np.concatenate(masks))

    def without(self, other: "TimeSet") -> "TimeSet":
        return TimeSet.of(self.times, self.mask & ~other.has(self.times))


NO_TIMES = TimeSet.of(np.zeros(0, np.int64))


class Frames(NamedTuple):
    """Time comes first, so that a run of frames is one matrix."""

    times: Times  # increasing
    values: Array  # (times, batch, dim)

    def at(self, times: Times, ops: ArrayOps) -> Array:
        """The values at these times, all of which must be there; a view where they are a run."""
        rows = self.times.searchsorted(times)
        step = int(rows[1] - rows[0]) if len(rows) > 1 else 1
        if step <= 0 or (rows[1:] - rows[:-1] != step).any():
            return ops.take(self.values, rows, 0)
        if len(rows) == len(self.times):
            return self.values
        return self.values[int(rows[0]) : int(rows[-1]) + 1 : step]


class LooseFrames(dict[int, Array]):
    """(1, batch, dim) values by time, for a recurrence to add to and read one at a time.

    The gradient of a slice is as large as the whole, so slicing `Frames` at every step would make
    training take time in the square of the length.
    """

    def add(self, frames: Frames, ops: ArrayOps) -> None:
        count = len(frames.times)
        parts = ops.split(frames.values, count, 0) if count > 1 else [frames.values]
        self.update(zip(frames.times.tolist(), parts, strict=True))

    def at(self, times: Times, ops: ArrayOps) -> Array:
        return joined([self[time] for time in times.tolist()], 0, ops)


def joined(parts: list[Array], axis: int, ops: ArrayOps) -> Array:
    """Concatenates, but does not copy a lone part."""
    return parts[0] if len(parts) == 1 else ops.concat(parts, axis)
