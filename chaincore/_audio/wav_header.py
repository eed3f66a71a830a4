"""What a WAV's header says and FFmpeg does not pass on."""

import io
import re
from typing import BinaryIO, Literal, NamedTuple

_ID3_HEADER_SIZE = 10
_MOST_CHUNKS = 100  # before the audio
_MOST_PADDING = 4096  # bytes after it, with which some programs fill a block
_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RIFX": "big"}


class WavHeader(NamedTuple):
    start: int  # after the ID3 tag that some taggers put in front
    is_big_endian: bool
    promised: int  # bytes of audio; 0 if their chunk is not found
    present: int
    is_stale: bool = False  # more audio follows, as when a recorder is stopped before it can say so


def read_wav_header(file: BinaryIO) -> WavHeader | None:
    """None for a file of another format."""
    file.seek(0)
    tag, start = file.read(_ID3_HEADER_SIZE), 0
    if tag.startswith(b"ID3"):  # its size is in the last four bytes, seven bits to each
        start = len(tag) + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1]))
    file.seek(start)
    if (order := _BYTE_ORDERS.get(file.read(12)[:4])) is None:
        return None
    for _ in range(_MOST_CHUNKS):
        name, size = file.read(4), int.from_bytes(file.read(4), order)
        if name == b"data":
            audio_start = file.tell()
            present = file.seek(0, io.SEEK_END) - audio_start
            file.seek(audio_start + size + size % 2)
            rest, head = present - size, file.read(_MOST_PADDING)
            is_stale = rest > _MOST_PADDING and _may_be_audio(head, rest, order)
            return WavHeader(start, order == "big", size, present, is_stale)
        file.seek(size + size % 2, io.SEEK_CUR)
    return WavHeader(start, order == "big", 0, 0)


def _may_be_audio(head: bytes, room: int, order: Literal["little", "big"]) -> bool:
    """False for a chunk, a tag, text, or one byte repeated."""
    is_chunk = re.match(rb"[\w ]{4}", head) and int.from_bytes(head[4:8], order) <= room
    is_tag = re.match(rb"(?s).{0,3}(ID3|id3 |TAG|APETAGEX|LIST|RIFF|<\?xml)", head)
    return not (is_chunk or is_tag or len(set(head)) == 1)
