"""What a WAV's header says and FFmpeg does not pass on."""

import io
from typing import BinaryIO, Literal, NamedTuple

_ID3_HEADER_SIZE = 10
_MOST_CHUNKS = 100  # before the audio
_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RIFX": "big"}


class WavHeader(NamedTuple):
    start: int  # after the ID3 tag that some taggers put in front
    is_big_endian: bool
    promised: int  # bytes of audio; 0 if their chunk is not found
    present: int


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
            return WavHeader(start, order == "big", size, file.seek(0, io.SEEK_END) - audio_start)
        file.seek(size + size % 2, io.SEEK_CUR)
    return WavHeader(start, order == "big", 0, 0)
