"""Minibatches from archives of chain egs."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any

import numpy as np
import torch

from chaincore._checks import as_integer
from chaincore._files import Name
from chaincore._objective import Supervision
from chaincore._pickling import State, contents_of, with_version
from chaincore._tables import ChainExample, Source, shift_times
from chaincore.torch._batching import Batching
from chaincore.torch._egs_index import EgsIndex


class EgsDataset(torch.utils.data.IterableDataset[ChainExample]):
    """Reads archives of chain egs as minibatches. Use it with `DataLoader(batch_size=None)`.

    In an epoch each sequence comes once, on one rank, and all ranks get `len(dataset)`
    minibatches, in an order that does not depend on the number of workers.

    Args:
        archives: One or more plain archives or scp files, as paths or rspecifiers. They are read
            through once here, to find the egs' shapes.
        batch_size: The most sequences in a minibatch. Only egs of one shape share a minibatch.
        context: The network's (left, right) context in input frames. If given, every input but
            "ivector" is cut to what the network needs for the outputs' times.
        shuffle: Whether to shuffle across all archives, in an order set by `seed` and the epoch.
        shift_frames: Whether to shift times by `(archive's position + epoch) % subsampling`, as
            `nnet3-chain-copy-egs --frame-shift` does. Turn it off for validation.
        seed: The seed of the shuffle, which must be the same on every rank.
        rank: This process's number. By default, that of `torch.distributed` if it is initialised,
            and otherwise 0.
        world_size: The number of processes. Give it together with `rank`, or give neither.

    Raises:
        ValueError: There are no egs, an archive is a pipe or is gzipped, or a number is out of
            range.
        FormatError: An archive is damaged.
    """

    def __init__(
        self,
        archives: Name | Iterable[Name],
        *,
        batch_size: int,
        context: tuple[int, int] | None = None,
        shuffle: bool = True,
        shift_frames: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        names = [archives] if isinstance(archives, str | os.PathLike) else archives
        rank, world_size = _find_rank(rank, world_size)
        batching = Batching(
            batch_size=as_integer("batch_size", batch_size, least=1),
            shuffle=shuffle,
            shift_frames=shift_frames,
            seed=as_integer("seed", seed, least=0),
            rank=rank,
            world_size=world_size,
        )
        self._open([Source.parse(name).anchored() for name in names], batching, context)

    def _open(
        self, sources: list[Source], batching: Batching, context: tuple[int, int] | None
    ) -> None:
        self._sources, self._batching = sources, batching
        self._context = None if context is None else _as_context(context)
        # In shared memory, so that persistent workers see it change.
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu").share_memory_()  # type: ignore[no-untyped-call]
        self._index = EgsIndex.scan(sources)
        if len(self._index.sequences) == 0:
            raise ValueError(f"there are no egs in the archives {list(map(str, sources))}")
        self._length = -(-len(batching.plan(self._index.sequences, 0)) // batching.world_size)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the frame shifts. Call it on every rank before each epoch.

        Args:
            epoch: The epoch's number, from 0.

        Raises:
            ValueError: `epoch` is negative, or is not an integer.
        """
        self._epoch.fill_(as_integer("epoch", epoch, least=0))

    def __len__(self) -> int:
        """Returns the number of minibatches that each rank gets in an epoch."""
        return self._length

    def __iter__(self) -> Iterator[ChainExample]:
        """Yields this rank's minibatches, each a `kaldi.ChainExample`.

        Raises:
            ValueError: An eg has fewer frames than `context` needs.
        """
        batching, sequences, epoch = self._batching, self._index.sequences, int(self._epoch)
        batches = batching.plan(sequences, epoch)
        positions = range(batching.rank, len(self) * batching.world_size, batching.world_size)
        if worker := torch.utils.data.get_worker_info():
            positions = positions[worker.id :: worker.num_workers]
        for position in positions:
            numbers = batches[position % len(batches)]
            shift = int(batching.shifts(sequences[numbers], epoch)[0])
            eg = shift_times(self._index.load(numbers), shift)
            if self._context is not None:
                eg = _cut_inputs(eg, *self._context)
            yield eg if position < len(batches) else _weightless(eg)

    def __getstate__(self) -> State | dict[str, Any]:
        """A worker gets the index and the shared epoch; a stored pickle, only the arguments."""
        if get_spawning_popen() is not None:
            return vars(self)
        own = {"_sources", "_batching", "_context", "_epoch", "_index", "_length"}
        contents = {
            "archives": [(str(s), s.is_script, str(s.directory)) for s in self._sources],
            "batching": vars(self._batching),
            "context": self._context,
            "epoch": int(self._epoch),
            "attributes": {name: value for name, value in vars(self).items() if name not in own},
        }
        return with_version(contents)

    def __setstate__(self, state: State | dict[str, Any]) -> None:
        if isinstance(state, dict):
            vars(self).update(state)
            return
        contents = contents_of(state, self)
        sources = [
            Source(name, is_script, directory=Path(directory))
            for name, is_script, directory in contents["archives"]
        ]
        self._open(sources, Batching(**contents["batching"]), contents["context"])
        self._epoch.fill_(contents["epoch"])
        vars(self).update(contents["attributes"])


def _cut_inputs(eg: ChainExample, left: int, right: int) -> ChainExample:
    outputs = np.concatenate(list(eg.output_times.values()))
    first, last = outputs.min() - left, outputs.max() + right
    inputs, input_times = dict(eg.inputs), dict(eg.input_times)
    for name, times in eg.input_times.items():
        if name == "ivector":
            continue
        needed = (first <= times) & (times <= last)
        if needed.sum() != last - first + 1:
            raise ValueError(
                f"the context ({left}, {right}) needs the frames {first} to {last} of {name!r}, "
                f"but {eg.key!r} has {times.min()} to {times.max()}; make egs with more "
                "context or, if only a frame shift is short of it, pass shift_frames=False"
            )
        inputs[name], input_times[name] = inputs[name].compress(needed, axis=1), times[needed]
    return replace(eg, inputs=inputs, input_times=input_times)


def _weightless(eg: ChainExample) -> ChainExample:
    """Sets the weights to 0, for a rank that must repeat a minibatch to keep in step."""
    supervisions = {
        name: Supervision(sup.fsts, sup.lengths, weights=np.zeros(len(sup)))
        for name, sup in eg.supervisions.items()
    }
    return replace(eg, supervisions=supervisions)


def _find_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size is None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return 0, 1
    if rank is None or world_size is None:
        raise ValueError("rank and world_size must be given together")
    if as_integer("rank", rank, least=0) >= as_integer("world_size", world_size, least=1):
        raise ValueError(f"rank must be below the world_size of {world_size}, not {rank}")
    return rank, world_size


def _as_context(context: tuple[int, int]) -> tuple[int, int]:
    if np.shape(context) != (2,):
        raise ValueError(f"context must be (left, right), not {context!r}")
    return as_integer("context[0]", context[0], least=0), as_integer(
        "context[1]", context[1], least=0
    )
