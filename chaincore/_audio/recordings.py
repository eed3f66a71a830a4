"""Reads the span of a recording, and gives the samples that a read of all of it has there.

WAV, FLAC and their like are read from the span's start. A lossy codec gives other samples after a
seek, and a command cannot seek, so those are decoded once and kept in a temporary file.
"""

import tempfile
import threading
from collections.abc import Callable
from contextlib import closing
from typing import BinaryIO

import numpy as np

from chaincore._arrays import Floats
from chaincore._audio.decoding import decode, decode_from
from chaincore._audio.segments import Span
from chaincore._files import is_command

_MOST_KEPT_BYTES = 1 << 32  # 18 hours of one channel at 16 kHz
_MOST_KEPT = 128  # each holds a file open

Audio = tuple[Floats, int]  # (samples, channels) in [-1, 1], and their rate


class SpanReader:
    """`open_location` gives the bytes of a recording. Threads can share a reader."""

    def __init__(self, open_location: Callable[[str], BinaryIO]) -> None:
        self._open = open_location
        self._kept: dict[str, Audio] = {}  # by location, the least recently used first
        self._lock = threading.Lock()

    def read(self, span: Span) -> Audio:
        if span.start == 0 and span.end is None:
            with self._open(span.location) as file:
                blocks = list(decode(file, span.recording))
            return np.concatenate([block.samples for block in blocks]), blocks[0].rate
        may_seek = span.location not in self._kept and not is_command(span.location)
        if may_seek and (audio := self._seek(span)):
            return audio
        samples, rate = self._decoded(span)
        span.check_within(len(samples) / rate)
        return np.array(samples[span.samples(rate)]), rate

    def _seek(self, span: Span) -> Audio | None:
        blocks = []
        with (
            self._open(span.location) as file,
            closing(decode_from(file, span.start, span.recording)) as stream,
        ):
            for block in stream:
                blocks.append(block)
                if span.end and block.start + len(block.samples) > span.end * block.rate + 1:
                    break
        if not (blocks and len(blocks[0].samples)):
            return None
        (first, _, rate), last = blocks[0], blocks[-1]
        samples, wanted = np.concatenate([block.samples for block in blocks]), span.samples(rate)
        if first > wanted.start or first + len(samples) != last.start + len(last.samples):
            return None  # the timestamps cannot be trusted
        span.check_within((first + len(samples)) / rate)
        return samples[wanted.start - first : wanted.stop and wanted.stop - first], rate

    def _decoded(self, span: Span) -> Audio:
        with self._lock:
            kept = self._kept
            kept[span.location] = audio = kept.pop(span.location, None) or self._decode(span)
            while len(kept) > 1 and (
                len(kept) > _MOST_KEPT
                or sum(samples.nbytes for samples, _ in kept.values()) > _MOST_KEPT_BYTES
            ):
                del kept[next(iter(kept))]
            return audio

    def _decode(self, span: Span) -> Audio:
        with self._open(span.location) as file, tempfile.TemporaryFile() as store:
            for block in decode(file, span.recording):
                store.write(block.samples.tobytes())
            if store.tell() == 0:
                return block.samples, block.rate
            store.flush()
            samples = np.memmap(store, np.float32, "r")
            return samples.reshape(-1, block.samples.shape[1]), block.rate
