"""Where each sequence of some archives lies, and its shape: enough to plan batches."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from chaincore._files import is_seekable, split_offset
from chaincore._tables import (
    ChainExample,
    Fetcher,
    Source,
    merge_egs,
    read_archive,
    read_example,
    read_script,
    structure_of,
    with_key,
)

_FIELDS = ("archive", "shape", "subsampling", "file", "offset", "row", "key_start", "key_end")


@dataclass(frozen=True, eq=False)
class EgsIndex:
    """The index, as a few arrays. With no Python object for each eg, forked workers share it."""

    sequences: NDArray[np.void]  # _FIELDS; the offset is -1 for an eg that is a whole file
    files: list[str]
    keys: bytes

    @classmethod
    def scan(cls, sources: Iterable[Source]) -> EgsIndex:
        shapes: dict[Hashable, int] = {}
        files: dict[str, int] = {}
        table, keys = array("q"), bytearray()
        for archive, source in enumerate(sources):
            for key, location, eg in _read_with_locations(source):
                path, offset = split_offset(location)
                place = files.setdefault(str(path), len(files)), -1 if path == location else offset
                shape = shapes.setdefault(structure_of(eg), len(shapes)), _subsampling(eg)
                key_start = len(keys)
                keys += key.encode(errors="surrogateescape")
                for row in range(_num_sequences(eg)):
                    table.extend((archive, *shape, *place, row, key_start, len(keys)))
        sequences = np.frombuffer(table, [(field, np.int64) for field in _FIELDS])
        return cls(sequences, list(files), bytes(keys))

    def load(self, numbers: NDArray[np.intp]) -> ChainExample:
        """The minibatch of these sequences, which have one shape."""
        with closing(Fetcher()) as fetcher:
            return merge_egs(self._load_one(fetcher, self.sequences[n]) for n in numbers)

    def _load_one(self, fetcher: Fetcher, sequence: np.void) -> ChainExample:
        key = self.keys[sequence["key_start"] : sequence["key_end"]].decode(
            errors="surrogateescape"
        )
        path, offset, row = self.files[sequence["file"]], sequence["offset"], sequence["row"]
        location = path if offset < 0 else f"{path}:{offset}"
        eg = with_key(key, fetcher.fetch(key, location, read_example))
        if _num_sequences(eg) == 1:
            return eg
        return replace(
            eg,
            inputs={name: features[row, None] for name, features in eg.inputs.items()},
            supervisions={name: sup[row] for name, sup in eg.supervisions.items()},
        )


def _read_with_locations(source: Source) -> Iterator[tuple[str, str, ChainExample]]:
    if source.is_script:
        with closing(Fetcher()) as fetcher:
            for key, location in read_script(source):
                yield key, location, fetcher.fetch(key, location, read_example)
    elif is_seekable(source.rxfilename):
        path = split_offset(source.rxfilename)[0]
        for key, offset, eg in read_archive(source, read_example):
            yield key, f"{path}:{offset}", eg
    else:
        raise ValueError(
            f"{source} allows no random access: write the egs to a plain, unzipped archive"
        )


def _num_sequences(eg: ChainExample) -> int:
    return len(next(iter(eg.supervisions.values()), ()))


def _subsampling(eg: ChainExample) -> int:
    times = next(iter(eg.output_times.values()), np.empty(0))
    return max(1, int(times[1] - times[0])) if len(times) > 1 else 1
