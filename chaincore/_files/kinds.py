"""Tells what a file is that was given as a table, but is none."""

import re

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


def identify(start: bytes) -> str | None:
    """The kind of file that begins so, or None if it may be a table."""
    return next((kind for kind, pattern in _BEGINNINGS.items() if re.match(pattern, start)), None)
