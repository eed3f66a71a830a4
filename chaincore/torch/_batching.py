"""Plans the minibatches of an epoch. Every process works out the same plan."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Batching:
    """The settings of the plan. Its methods take rows of `EgsIndex.sequences`."""

    batch_size: int
    shuffle: bool
    shift_frames: bool
    seed: int
    rank: int
    world_size: int

    def shifts(self, sequences: NDArray[np.void], epoch: int) -> NDArray[np.int64]:
        shifts = (sequences["archive"] + epoch) % sequences["subsampling"]
        return np.where(self.shift_frames, shifts, 0)

    def plan(self, sequences: NDArray[np.void], epoch: int) -> list[NDArray[np.intp]]:
        """The numbers of the sequences in each minibatch of all ranks."""
        rng = np.random.default_rng([self.seed, epoch])
        order = np.arange(len(sequences))
        if self.shuffle:
            rng.shuffle(order)
        shifts = self.shifts(sequences, epoch)
        kinds = (sequences["shape"] * (shifts.max() + 1) + shifts)[order]
        by_kind = np.argsort(kinds, kind="stable")
        batches = [
            alike[start : start + self.batch_size]
            for alike in np.split(order[by_kind], np.flatnonzero(np.diff(kinds[by_kind])) + 1)
            for start in range(0, len(alike), self.batch_size)
        ]
        while len(batches) % self.world_size and len(batches) < len(order):
            largest = np.argmax([len(batch) for batch in batches])
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        return [batches[i] for i in rng.permutation(len(batches))] if self.shuffle else batches
