"""Gathers egs of any lengths into batches that fill the kernel's tiles."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore import Supervision

TILE = 16  # sequences that one thread takes through the graph together
# Sizes of a batch in values: sequences x the longest one's frames x pdfs.
_SMALL_BATCH = 1 << 25  # up to this, any amount of padding will do
_LARGE_BATCH = 1 << 26  # past this, a batch ends with the tile that it is in
_LARGEST_BATCH = 1 << 28  # only a single eg may be larger
_MOST_PADDED = 3  # times the frames that a batch really has


@dataclass(frozen=True)
class Item:
    """One output of one eg or utterance."""

    key: str
    name: str
    sup: Supervision
    output: NDArray[Any]  # (batch, frames, pdfs)
    xent_output: NDArray[Any] | None
    language: str | None = None  # which denominator serves it, if there are several


class Batch:
    """Items of one name, language and dimension."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.lengths: list[int] = []  # of each sequence

    def append(self, item: Item) -> None:
        self.items.append(item)
        self.lengths += [item.output.shape[1]] * len(item.output)

    def has_room_for(self, item: Item) -> bool:
        sequences, frames, pdfs = item.output.shape
        lengths = self.lengths + [frames] * sequences
        allowed = max(_SMALL_BATCH, _MOST_PADDED * sum(lengths) * pdfs)
        return bool(len(lengths) * max(lengths) * pdfs <= min(allowed, _LARGEST_BATCH))

    def is_full(self, size: int) -> bool:
        count = len(self.lengths)
        if count >= size:
            return True
        values = count * max(self.lengths) * self.items[0].output.shape[2]
        ends_tile = count % TILE < len(self.items[-1].output)
        return ends_tile and values > _LARGE_BATCH

    def supervision(self) -> Supervision:
        return Supervision.merge([item.sup for item in self.items]).with_lengths(self.lengths)

    def outputs(self) -> NDArray[Any]:
        return self._stack([item.output for item in self.items])

    def xent_outputs(self) -> NDArray[Any] | None:
        arrays = [item.xent_output for item in self.items if item.xent_output is not None]
        return self._stack(arrays) if arrays else None

    def split(self, array: NDArray[Any]) -> Iterator[tuple[Item, NDArray[Any]]]:
        """Each item with its own sequences of a (batch, ...) array."""
        start = 0
        for item in self.items:
            yield item, array[start : start + len(item.output)]
            start += len(item.output)

    def _stack(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        if len(arrays) == 1:
            return arrays[0]
        padded = np.empty((len(self.lengths), max(self.lengths), arrays[0].shape[2]), np.float32)
        for (_, part), array in zip(self.split(padded), arrays, strict=True):
            part[:, : array.shape[1]] = array
        return padded


def gather(items: Iterable[Item], size: int) -> Iterator[Batch]:
    """Batches of about `size` sequences, or fewer long ones. Items of one name keep their order."""
    open_batches: dict[tuple[str, str | None, int], Batch] = {}
    for item in items:
        kind = item.name, item.language, item.output.shape[2]
        if kind in open_batches and not open_batches[kind].has_room_for(item):
            yield open_batches.pop(kind)
        open_batches.setdefault(kind, Batch()).append(item)
        if open_batches[kind].is_full(size):
            yield open_batches.pop(kind)
    yield from open_batches.values()
