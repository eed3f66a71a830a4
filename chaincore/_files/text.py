"""Text files of one entry a line, such as Kaldi's `text`."""

import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from chaincore._errors import ChainWarning, FormatError
from chaincore._files.input import open_file
from chaincore._files.kinds import SINGLE_FST, identify

_LONGEST_LINE = 1 << 24
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_CSV_START = re.compile(r'[^\s,;|]+([,;|])\S*(?: |$)|(")[^"]*"\t')
_ASK_FOR_ENCODING = (
    "name the file's encoding with `encoding` (--encoding), such as latin-1 or utf-16"
)


def read_transcripts(path: str | os.PathLike[str], *, encoding: str = "utf-8") -> dict[str, str]:
    """Read a file of `UTTERANCE-ID WORD WORD ...` lines, such as Kaldi's `text`.

    Args:
        path: the file, plain or gzipped.
        encoding: the file's text encoding.

    Returns:
        {utterance id: transcript}, with one space between words.

    Raises:
        FormatError: if the file has no words, repeats an id, or is not in that encoding. A file
            that looks like CSV gives a `ChainWarning`.
    """
    transcripts: dict[str, str] = {}
    lines = list(read_lines(path, encoding))
    separator = csv_separator([line for _, line in lines])
    looks_like_csv = (
        f"{path} looks like CSV: most lines have {separator!r} before their first space, so the "
        "ids and first words are misread. Put a space or a tab after each id, and no quotes"
    )
    for number, line in lines:
        utterance, *words = line.split()
        if utterance in transcripts:
            raise FormatError(
                f"{path}, line {number}: the utterance id {utterance!r} is used twice; "
                "each line must begin with an id of its own"
            )
        transcripts[utterance] = " ".join(words)
    if not any(transcripts.values()):
        raise FormatError(
            f"{path}: expected lines of 'UTTERANCE-ID WORD ...', but found no word"
            + (f". {looks_like_csv}" if separator else "")
        )
    if separator:
        warnings.warn(looks_like_csv, ChainWarning, stacklevel=2)
    return transcripts


def csv_separator(lines: Collection[str]) -> str | None:
    """The sign that most lines have in their first field. Before a tab, only quotes count."""
    signs = Counter(match[1] or match[2] for match in map(_CSV_START.match, lines) if match)
    return next((sign for sign, count in signs.items() if 2 * count > len(lines)), None)


def read_lines(
    path: str | os.PathLike[str], encoding: str, spaces: str | None = None
) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, stripped of `spaces` or of any space."""
    with open_file(Path(path)) as file:
        try:
            text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        except LookupError:
            raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
        lines = iter(lambda: text.readline(_LONGEST_LINE + 1), "")
        try:
            for number, line in enumerate(lines, 1):
                _check_text(number, line, encoding)
                # Files joined by `cat` have a BOM each, and Kaldi's scripts copy it with its word.
                if line := line.replace(" \ufeff", " ").lstrip("\ufeff").strip(spaces):
                    yield number, line
        except UnicodeError as error:
            raise FormatError(f"{path} is not {encoding} text: {error}") from None
        except FormatError as error:
            raise FormatError(f"{path}, {error}") from None


def _check_text(number: int, line: str, encoding: str) -> None:
    if _UNDECODED.search(line):
        if identify(line.encode(errors="surrogateescape")) == SINGLE_FST:
            raise FormatError(
                f"line {number}: expected text, got a compiled FST, such as L.fst or G.fst; "
                "give the text file that it was made from"
            )
        raise FormatError(f"line {number} is not {encoding.upper()} text; {_ASK_FOR_ENCODING}")
    if control := _CONTROL.search(line):
        raise FormatError(
            f"line {number}: expected text, got the control character {control[0]!r}; "
            f"if it is text, {_ASK_FOR_ENCODING}"
        )
    if len(line) > _LONGEST_LINE:
        raise FormatError(f"line {number} is past the limit of {_LONGEST_LINE} characters")
