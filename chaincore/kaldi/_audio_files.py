"""Reads a recording, or a part of it, from what a line of wav.scp names."""

import io
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from chaincore._arrays import Floats
from chaincore._errors import FormatError
from chaincore._extras import import_extra
from chaincore.kaldi._input import open_file

# Times are rounded, so Kaldi lets a segment end this many seconds after its recording.
_MOST_OVERSHOOT = 0.5
_BLOCK = 1 << 20  # samples; a header's own count is not trusted with memory
_UNKNOWN_SIZE = b"\xff\xff\xff\xff"


class Span(NamedTuple):
    """A part of a recording, in seconds. With no `end` it runs to the recording's end."""

    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


def read_span(file: BinaryIO, span: Span) -> tuple[Floats, int]:
    """(samples, channels) in [-1, 1], and their rate. Only the span itself is decoded."""
    soundfile = import_extra("soundfile", extra="audio")
    if not file.read(1):
        raise FormatError("it is empty")
    file.seek(0)
    try:
        with soundfile.SoundFile(file) as sound:
            first, last = _sample_range(span, sound.frames, sound.samplerate)
            if first:
                sound.seek(first)
            blocks = [np.empty((0, sound.channels), np.float32)]
            while first < last:
                size = min(last - first, _BLOCK // sound.channels)
                blocks.append(sound.read(size, "float32", always_2d=True))
                first = first + size if len(blocks[-1]) == size else last
            return np.concatenate(blocks), sound.samplerate
    except soundfile.LibsndfileError as error:
        raise FormatError(
            f"it cannot be read as WAV, FLAC, Ogg, MP3 or plain SPHERE: {error.error_string}"
        ) from None


def _sample_range(span: Span, count: int, rate: int) -> tuple[int, int]:
    length = count / rate
    end = length if span.end is None else span.end
    if span.start > length or end > length + _MOST_OVERSHOOT:
        raise FormatError(f"it has {length:g} s, but the segment is {span.start:g} to {end:g} s")
    return int(span.start * rate + 0.5), min(int(end * rate + 0.5), count)


def command_output(command: str) -> bytes:
    """What `command |` writes. A program that writes WAV to a pipe cannot fill in its size."""
    with open_file(command) as file:
        data: bytes = file.read()
    empty_size = data.find(b"data\0\0\0\0", 0, 256) if data.startswith(b"RIFF") else -1
    if empty_size < 0:
        return data
    return data[: empty_size + 4] + _UNKNOWN_SIZE + data[empty_size + 8 :]


def open_recording(path: Path, offset: int) -> BinaryIO:
    """An audio file, or with an offset one WAV of an archive that `wav-copy` wrote."""
    if offset == 0:
        return path.open("rb")
    with path.open("rb") as archive:
        room = os.fstat(archive.fileno()).st_size - offset
        archive.seek(offset if room > 0 else 0)
        header = archive.read(8)
        if room < 8 or not header.startswith(b"RIFF"):
            raise FormatError(f"no WAV begins at byte {offset}")
        return io.BytesIO(header + archive.read(min(room, int.from_bytes(header[4:], "little"))))
