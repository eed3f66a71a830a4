"""A corpus of audio, whose outputs a model computes in the workers."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from chaincore._audio import span_of
from chaincore._corpus.utterances import Utterance
from chaincore._huggingface import CtcModel
from chaincore.kaldi import ChainModel, DataFolder

TOO_SHORT = "the audio is empty, or shorter than a frame"
_PARTS_PER_JOB = 4  # so that a slow part leaves few workers idle
_LARGEST_PART = 1000  # utterances, whose results a worker holds until it is done

_open: WeakValueDictionary[str, Recordings] = WeakValueDictionary()


class Recordings:
    """A data folder and its model. It is small as a pickle, and each process loads it once."""

    def __init__(
        self, model: ChainModel | CtcModel, data: DataFolder, token: str | None = None
    ) -> None:
        self.model, self.data = model, data
        self._token = token or uuid.uuid4().hex
        _open[self._token] = self

    def parts(self, jobs: int) -> list[AudioPart]:
        keys = list(self.data)
        size = min(max(1, len(keys) // (_PARTS_PER_JOB * jobs)), _LARGEST_PART)
        return [AudioPart(self, keys[start : start + size]) for start in range(0, len(keys), size)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._token, pickle.dumps((self.model, self.data)))


def _reopen(token: str, pickled: bytes) -> Recordings:
    """A forked worker finds the parent's."""
    if (recordings := _open.get(token)) is None:
        model, data = pickle.loads(pickled)
        recordings = Recordings(model, data, token)
    return recordings


@dataclass(frozen=True)
class AudioEntry:
    recordings: Recordings
    key: str

    def load(self) -> Utterance:
        outputs = self.recordings.model.outputs(*self.recordings.data[self.key])
        if len(outputs) == 0:
            raise ValueError(TOO_SHORT)
        span = span_of(self.recordings.data, self.key)
        return Utterance(self.key, outputs, span.recording, span.start, span.channel or 0)


@dataclass(frozen=True)
class AudioPart:
    recordings: Recordings
    keys: list[str]

    def entries(self) -> Generator[AudioEntry, None, None]:
        for key in self.keys:
            yield AudioEntry(self.recordings, key)

    def anchored(self) -> AudioPart:
        return self

    def __str__(self) -> str:
        return f"the utterances {self.keys[0]!r} to {self.keys[-1]!r}"
