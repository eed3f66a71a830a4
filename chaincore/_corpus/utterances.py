"""A corpus of whole utterances, as the network outputs of each."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from chaincore._corpus.npz import open_npz, read_npy
from chaincore._tables import Source, Stream, read_table


@dataclass(frozen=True)
class Utterance:
    key: str
    outputs: NDArray[Any]  # (frames, pdfs)
    recording: str  # the key, unless the utterance is a segment of a longer recording
    offset: float = 0.0  # seconds from the recording's start
    channel: int = 0  # of the recording


class Entry(Protocol):
    """An utterance whose outputs may still have to be computed. It pickles."""

    @property
    def key(self) -> str: ...

    def load(self) -> Utterance:
        """Raises ValueError or OSError for a fault of this utterance alone."""


class Part(Protocol):
    """A share of a corpus that a worker can read on its own."""

    def entries(self) -> Generator[Entry, None, None]: ...

    def anchored(self) -> Part:
        """The same part, whatever the working directory becomes."""


@dataclass(frozen=True)
class StoredOutputs:
    key: str
    array: NDArray[Any]

    def load(self) -> Utterance:
        array = self.array[0] if self.array.ndim == 3 and len(self.array) == 1 else self.array
        if array.ndim != 2 or array.dtype.kind != "f":
            raise ValueError(
                f"the outputs must be (frames, pdfs) floats, but are {array.dtype} {array.shape}"
            )
        return Utterance(self.key, array, self.key)


@dataclass(frozen=True)
class OutputFile:
    """A Kaldi table, an .npz file, or an .npy file with the one utterance that it is named for."""

    source: Source | Path

    def entries(self) -> Generator[Entry, None, None]:
        if isinstance(self.source, Source):
            for key, matrix in read_table(self.source, Stream.read_matrix):
                yield StoredOutputs(key, matrix)
        elif self.source.suffix == ".npy":
            yield StoredOutputs(self.source.stem, read_npy(self.source))
        else:
            with open_npz(self.source) as (keys, find):
                for key in keys:
                    yield StoredOutputs(key, np.asarray(find(key)))

    def anchored(self) -> OutputFile:
        source = self.source
        return OutputFile(source.anchored() if isinstance(source, Source) else source.absolute())

    def __str__(self) -> str:
        return str(self.source)
