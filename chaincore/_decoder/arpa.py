"""Reads a back-off n-gram language model in the ARPA format. The core parses its lines."""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from chaincore import _core
from chaincore._errors import ChainWarning, FormatError
from chaincore._files import SINGLE_FST, FileName, identify, open_file

_BLOCK = 1 << 18
_LONGEST_LINE = 1 << 24
_DATA = re.compile(r"^[ \t]*\\data\\[ \t]*$", re.MULTILINE)
# Files joined by `cat` have a BOM each, and Kaldi's scripts copy it with its word.
_BOM = re.compile("\ufeff(?=\\S)|^\ufeff")
_EXPECTED = "expected a language model in the ARPA format"
# How other formats begin. IRSTLM's iARPA goes on just like ARPA, but holds other numbers.
_OTHER_FORMATS = {
    "iARPA": "IRSTLM's intermediate format; `compile-lm --text=yes` makes an ARPA file of it",
    "qARPA": "IRSTLM's quantized format; give the ARPA file it was made from",
    "blmt ": "IRSTLM's binary format; `compile-lm --text=yes` makes an ARPA file of it",
}


class NgramModel(NamedTuple):
    ngrams: _core.NgramModel
    words: list[str]  # by their numbers there; <s> and </s> come first
    path: FileName


def read_arpa(path: FileName, encoding: str = "utf-8") -> NgramModel:
    """Reads a plain or gzipped file. Raises FormatError."""
    with open_file(Path(path)) as file:
        try:
            text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        except LookupError:
            raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
        try:
            reader = _read(_blocks(text), encoding)
            ngrams = reader.finish()
        except UnicodeError as error:
            raise FormatError(f"{path} is not {encoding} text: {error}") from None
        except FormatError as error:  # its message goes on from the file's name
            raise FormatError(f"{path}{'' if str(error)[0] in ' ,' else ': '}{error}") from None
    for order, (stated, found) in enumerate(zip(reader.stated(), reader.found(), strict=True), 1):
        if stated != found:
            message = f"{path} announces {stated} {order}-grams, but holds {found}"
            warnings.warn(message, ChainWarning, stacklevel=3)
    return NgramModel(ngrams, reader.words(), path)


def _blocks(text: IO[str]) -> Iterator[str]:
    """Whole lines, with each word in one form of Unicode."""
    while block := text.read(_BLOCK):
        block += text.readline(_LONGEST_LINE)
        if len(block) - block.rfind("\n", 0, -1) > _LONGEST_LINE:
            raise FormatError(f"a line is past the limit of {_LONGEST_LINE} characters")
        yield unicodedata.normalize("NFC", _BOM.sub("", block) if "\ufeff" in block else block)


def _read(blocks: Iterator[str], encoding: str) -> _core.ArpaReader:
    reader, first = _skip_to_data(blocks)
    for block in (each for part in ([first], blocks) for each in part):
        try:
            reader.read(block.encode())
        except UnicodeEncodeError as error:
            line = reader.lines() + block.count("\n", 0, error.start) + 1
            raise FormatError(
                f", line {line} is not {encoding.upper()} text; name the file's encoding with "
                "`encoding` (--encoding), such as latin-1 or utf-16"
            ) from None
    return reader


def _skip_to_data(blocks: Iterator[str]) -> tuple[_core.ArpaReader, str]:
    """Any text may come before the model. Gives the rest of the block in which that begins."""
    lines = 0
    for block in blocks:
        start = "" if lines else block[:1000].lstrip()
        if other := next(filter(start.startswith, _OTHER_FORMATS), None):
            raise FormatError(f" is in {_OTHER_FORMATS[other]}")
        if identify(start.encode(errors="surrogateescape")) == SINGLE_FST:
            raise FormatError(
                f"{_EXPECTED}, got a compiled FST, such as G.fst; give the ARPA file that it was "
                "made from"
            )
        if data := _DATA.search(block):
            return _core.ArpaReader(lines + block.count("\n", 0, data.end())), block[data.end() :]
        if "\0" in block:
            raise FormatError(
                f"{_EXPECTED}, got binary data; if it is text, name its encoding with `encoding` "
                "(--encoding), such as utf-16"
            )
        lines += block.count("\n")
    raise FormatError(f"{_EXPECTED}, but it has no \\data\\ line")
