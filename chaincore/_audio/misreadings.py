"""Files of which FFmpeg would give a part, or noise, and say nothing."""

import re
from typing import Any, BinaryIO

from chaincore._errors import FormatError

# The headers of these say where the audio ends, and FFmpeg looks no further.
_SIZED_CONTAINERS = ("wav", "w64", "aiff", "mov")
_MOST_TRAILING_BYTES = 1 << 22  # of tags and tables, after the audio
# G.721 in a WAV, and five-bit G.723 in an AU, by their numbers in the header.
_MISDECODED_TAGS = ("\x40\0\0\0", "\x1a\0\0\0")


def refuse_if_joined(file: BinaryIO, container_name: str, audio_end: int) -> None:
    """`audio_end` is the byte after the last packet."""
    if container_name.split(",")[0] not in _SIZED_CONTAINERS:
        return
    file.seek(0)
    head = file.read(12)  # its middle four bytes may be a size
    file.seek(audio_end)
    header = re.escape(head[:4]) + b".{4}" + re.escape(head[8:])
    if re.search(header, file.read(_MOST_TRAILING_BYTES), re.DOTALL):
        raise FormatError(
            "another file begins after its audio, as when files are joined with `cat`; "
            "join them with sox or ffmpeg"
        )


def refuse_if_misdecoded(codec: Any) -> None:
    if codec.name.startswith("g726") and codec.codec_tag in _MISDECODED_TAGS:
        raise FormatError("FFmpeg decodes its G.721 or G.723 as noise; use sndfile-convert first")
