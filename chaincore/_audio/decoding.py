"""From the bytes of an audio or video file to samples, through FFmpeg's libraries."""

import io
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from chaincore._arrays import Floats
from chaincore._audio.misreadings import refuse_if_joined, refuse_if_misdecoded
from chaincore._audio.timeline import Timeline
from chaincore._audio.wav_header import read_wav_header
from chaincore._errors import ChainWarning, FormatError
from chaincore._extras import import_extra

# A playlist names other files and addresses, which FFmpeg would open.
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}
# In these a timestamp is a sample's own number, and a packet does not depend on earlier ones.
_EXACT_CONTAINERS = ("wav", "w64", "flac", "nistsphere", "aiff", "au")
_CODEC_OPTIONS = {  # by container and codec
    ("flac", "flac"): {"err_detect": "crccheck+explode"},
    ("caf", "alac"): {"flags2": "+skip_manual"},  # or padding that is not there is cut off its end
}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_LEAST_STREAM_SIZE = 0x7FFF0000  # SoX, ffmpeg and others write such sizes for "up to the end"
_ID3V1_SIZE = 128  # bytes of the tag that may end an MP3


class Block(NamedTuple):
    start: int  # the number of its first sample in the recording
    samples: Floats  # (samples, channels) in [-1, 1]
    rate: int


def decode(file: BinaryIO, recording: str) -> Iterator[Block]:
    """All the audio, in one block at least. `recording` is its name in warnings."""
    _warn_of_wav_length(file, recording)
    position, first = 0, None
    for _, samples, rate in _joined_files(file, recording):
        first = first or (rate, samples.shape[1])
        if (rate, samples.shape[1]) != first:
            raise FormatError(
                f"its rate or its channels change after {position / first[0]:g} s, as when "
                "files of two kinds are joined; convert them to one kind first"
            )
        yield Block(position, samples, rate)
        position += len(samples)


def decode_from(file: BinaryIO, seconds: float, recording: str) -> Generator[Block, None, None]:
    """The audio from a little before this time, or nothing if no seek would be exact."""
    with _opened(file) as (container, stream, codec):
        if (
            container.format.name in _EXACT_CONTAINERS
            and codec.name.startswith(("pcm_", "flac"))
            and stream.time_base * codec.sample_rate == 1
        ):
            try:
                container.seek(int(seconds * codec.sample_rate), stream=stream)
            except import_extra("av", extra="audio").FFmpegError:
                return
            yield from _blocks(file, container, stream, codec, recording)


def _joined_files(file: BinaryIO, recording: str) -> Iterator[Block]:
    """MP3s may be joined by `cat`. Each begins with a tag, from which it is read as a new file."""
    while True:
        with _opened(file) as (container, stream, codec):
            next_file = yield from _blocks(file, container, stream, codec, recording)
        if not next_file:
            return
        file.seek(next_file)
        file = io.BytesIO(file.read())


def _blocks(
    file: BinaryIO, container: Any, stream: Any, codec: Any, recording: str
) -> Generator[Block, None, int | None]:
    """Returns the byte at which another MP3 begins, if one does."""
    av, kind = import_extra("av", extra="audio"), container.format.name
    codec.options = dict(_CODEC_OPTIONS.get((kind, codec.name), {}))
    codec.thread_count = 1
    timeline = Timeline(container)
    end, audio_end, seconds, is_damaged = 0, 0, 0.0, False  # a sample, and a byte
    for packet in container.demux(stream):
        if kind == "mp3" and packet.size and (tag := _tag_in(bytes(packet))) is not None:
            return int(packet.pos + tag)
        audio_end = max(audio_end, (packet.pos or 0) + packet.size)
        try:
            frames = codec.decode(packet)
        except av.InvalidDataError:
            is_damaged = True  # which is an error only between two stretches of audio
            continue
        for frame in frames:
            start = end if frame.pts is None else frame.pts
            if seconds and (is_damaged or (kind == "flac" and start > end)):
                raise FormatError(f"it is damaged after {seconds:g} s of audio")
            samples = _samples_of(frame, av.audio.plane.AudioPlane)
            if gap := timeline.gap_before(frame):
                yield Block(end, np.zeros((gap, samples.shape[1]), np.float32), frame.sample_rate)
            yield Block(start, samples, frame.sample_rate)
            end, is_damaged = start + frame.samples, False
            seconds += frame.samples / frame.sample_rate
    if audio_end:
        refuse_if_joined(file, kind, audio_end)
    if not seconds:
        if is_damaged:
            raise FormatError("it is damaged: none of its audio can be decoded")
        yield Block(0, np.empty((0, codec.layout.nb_channels), np.float32), codec.sample_rate)
    # Tags of several kinds may follow an MP3's audio.
    if (is_damaged and kind != "mp3") or (kind == "flac" and end < (stream.duration or 0)):
        _warn_cut_short(recording, f"its end cannot be decoded, after {seconds:g} s")
    return None


def _samples_of(frame: Any, plane_type: Any) -> Floats:
    """PyAV's own converter leaves threads behind, on which a forked process would wait for ever."""
    form, channels = frame.format, frame.layout.nb_channels
    dtype = np.dtype(_SAMPLE_TYPES[form.packed.name])
    num_planes, width = (channels, 1) if form.is_planar else (1, channels)
    # Older releases of PyAV read past `frame.planes` if there are eight or more.
    planes = (plane_type(frame, n) for n in range(num_planes))
    samples = np.hstack([np.ndarray((frame.samples, width), dtype, plane) for plane in planes])
    if dtype.kind != "f":
        samples = samples.astype(np.float32) / 2.0 ** (form.bits - 1) - (dtype.kind == "u")
    with np.errstate(over="ignore"):
        return samples.astype(np.float32, copy=False)


def _tag_in(packet: bytes) -> int | None:
    start = _ID3V1_SIZE if packet.startswith(b"TAG") else 0
    return start if packet.startswith(b"ID3", start) else None


@contextmanager
def _opened(file: BinaryIO) -> Iterator[tuple[Any, Any, Any]]:
    """The container, the audio stream that a player would choose, and that stream's decoder."""
    av = import_extra("av", extra="audio")
    if file.seek(0, io.SEEK_END) == 0:
        raise FormatError("it is empty")
    wav = read_wav_header(file)
    options = _ONLY_THIS_FILE | {"skip_initial_bytes": str(wav.start if wav else 0)}
    if wav and wav.is_stale:
        options["ignore_length"] = "1"
    file.seek(0)
    try:
        with av.open(file, "r", options=options, metadata_errors="ignore") as container:
            stream = max(container.streams.audio, key=_is_default_track, default=None)
            codec = stream.codec_context if stream else None
            if not (codec and codec.sample_rate):
                raise FormatError("it holds no audio that can be decoded")
            refuse_if_misdecoded(codec)
            if wav and wav.is_big_endian:
                codec = _big_endian(codec)
            yield container, stream, codec
    except (av.FFmpegError, OSError) as error:  # a damaged size can ask for a seek before the start
        raise FormatError(f"it cannot be read as audio: {error.strerror}") from None


def _is_default_track(stream: Any) -> bool:
    return bool(stream.disposition & stream.disposition.default)


def _big_endian(codec: Any) -> Any:
    """FFmpeg reads a big-endian WAV's header, but takes its samples for little-endian."""
    if not (codec.name.startswith("pcm_") and codec.name.endswith("le")):
        return codec
    swapped = import_extra("av", extra="audio").CodecContext.create(f"{codec.name[:-2]}be", "r")
    swapped.sample_rate, swapped.layout = codec.sample_rate, codec.layout
    return swapped


def _warn_of_wav_length(file: BinaryIO, recording: str) -> None:
    """FFmpeg reads what there is of a WAV, and only its log says that some is missing."""
    if (wav := read_wav_header(file)) and wav.present < wav.promised < _LEAST_STREAM_SIZE:
        sign = f"its header promises {wav.promised} bytes of audio, but it has {wav.present}"
        _warn_cut_short(recording, sign)
    elif wav and wav.is_stale and wav.promised:
        message = f"the recording {recording!r} goes on past its header's length, and is read whole"
        warnings.warn(message, ChainWarning, stacklevel=2)


def _warn_cut_short(recording: str, sign: str) -> None:
    message = f"the recording {recording!r} seems to be cut short: {sign}"
    warnings.warn(message, ChainWarning, stacklevel=2)
