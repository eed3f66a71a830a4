"""Tells by its first bytes what a file is, so that a wrong one gets a message that helps."""

import re

from chaincore._errors import FormatError

SINGLE_FST, SINGLE_MATRIX, MODEL = "a single FST", "a single matrix", "a model"
# How each kind of file begins. A table begins with a key instead. Only 8 bytes may be given.
_BEGINNINGS = {
    SINGLE_FST: rb"(\0B)?\xd6\xfd\xb2\x7e",
    "a FAR file, which `farextract` unpacks into FSTs": rb"\x5c\xf3\xb2\x7e|\x5c\x51\x56\0",
    SINGLE_MATRIX: rb"\0B([FDS]M|CM[23]?) |(\xef\xbb\xbf)?\s*\[\s",
    "a single vector": rb"\0B[FD]V ",
    MODEL: rb"(\0B)?<(Trans|Nnet3)",
    "one of Kaldi's objects": rb"\0B",
    "audio, which belongs in a data folder's wav.scp": rb"(?s)RIFF....(WAVE|\Z)|fLaC\0|OggS\0",
    "a NumPy array": rb"\x93NUMPY",
    "a zip file, such as an .npz": rb"PK\x03\x04",
}
_GIVE_ARPA = "give the ARPA file that it was made from"
# Files that nothing here reads, whatever they were given as.
_UNREADABLE = {
    "a Git LFS pointer, and not the file itself; run `git lfs pull`": rb"version https://git-lfs",
    "a web page, and not the file itself; download it again": rb"(?i)\s*<!doctype html",
    "packed with bzip2; unpack it, or pack it with gzip": rb"BZh[1-9]1AY&SY",
    "packed with xz; unpack it, or pack it with gzip": rb"\xfd7zXZ\0",
    "packed with zstd; unpack it, or pack it with gzip": rb"\x28\xb5\x2f\xfd",
    f"in KenLM's binary format; {_GIVE_ARPA}": rb"mmap lm http",
    f"in Sphinx's binary format; {_GIVE_ARPA}": rb"(?s)Trie Language Model|....Darpa Trigram LM",
}


def identify(start: bytes) -> str | None:
    """The kind of file that begins so, or None if it may be a table."""
    return next((kind for kind, pattern in _BEGINNINGS.items() if re.match(pattern, start)), None)


def refuse_unreadable(start: bytes, name: object) -> None:
    for kind, pattern in _UNREADABLE.items():
        if re.match(pattern, start):
            raise FormatError(f"{name} is {kind}")
