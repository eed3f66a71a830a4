"""Reads a recording, or a part of it, from what a line of wav.scp names."""

import io
import os
import re
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from chaincore._arrays import Floats
from chaincore._errors import ChainWarning, FormatError
from chaincore._extras import import_extra

# Times are rounded, so Kaldi lets a segment end this many seconds after its recording.
_MOST_OVERSHOOT = 0.5
_BLOCK = 1 << 20  # samples; a header's own count is not trusted with memory
_NO_SIZE, _UNKNOWN_SIZE = b"data\0\0\0\0", b"data\xff\xff\xff\xff"
_LEAST_STREAM_SIZE = 0x7FFF0000  # SoX, ffmpeg and others write such sizes for "up to the end"
_WRONG_SIZE = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)


class Span(NamedTuple):
    """A part of a recording, in seconds. With no `end` it runs to the recording's end."""

    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


def read_span(file: BinaryIO, span: Span) -> tuple[Floats, int]:
    """(samples, channels) in [-1, 1], and their rate. Only the span itself is decoded."""
    soundfile = import_extra("soundfile", extra="audio")
    try:
        with soundfile.SoundFile(_to_its_end(file)) as sound:
            _warn_if_cut_short(span.recording, sound.extra_info)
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


def _to_its_end(file: BinaryIO) -> BinaryIO:
    """A program that writes WAV to a pipe cannot fill in its size, and some leave it at 0."""
    if not (head := file.read(256)):
        raise FormatError("it is empty")
    if head.startswith(b"RIFF") and _NO_SIZE in head:
        return io.BytesIO(head.replace(_NO_SIZE, _UNKNOWN_SIZE, 1) + file.read())
    file.seek(0)
    return file


def _warn_if_cut_short(recording: str, log: str) -> None:
    """libsndfile reads what there is of a WAV, and only its log says that some is missing."""
    if sizes := _WRONG_SIZE.search(log):
        promised, present = map(int, sizes.groups())
        if present < promised < _LEAST_STREAM_SIZE:
            warnings.warn(
                f"the recording {recording!r} seems to be cut short: its header promises "
                f"{promised} bytes of audio, but it has {present}",
                ChainWarning,
                stacklevel=4,
            )


def _sample_range(span: Span, count: int, rate: int) -> tuple[int, int]:
    length = count / rate
    end = length if span.end is None else span.end
    if span.start > length or end > length + _MOST_OVERSHOOT:
        raise FormatError(f"it has {length:g} s, but the segment is {span.start:g} to {end:g} s")
    return int(span.start * rate + 0.5), min(int(end * rate + 0.5), count)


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
