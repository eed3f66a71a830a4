"""A CTC model's vocabulary as it is published: vocab.json or tokens.txt."""

import json
import re
from pathlib import Path

from chaincore import FormatError
from chaincore._files import read_lines
from chaincore._lexicon import WORD_START
from chaincore.prepare import GraphCompiler

_BLANK_NAMES = ("<blk>", "<blank>", "<ctc_blank>", "<pad>", "[pad]", "<eps>")  # likeliest first
_WORD_BOUNDARIES = (" ", "<space>", "|")
_NUMBERED = re.compile(r"(?:(\S+)\s+)?([0-9]+)")  # a lone number is the column of the space
_DISAMBIGUATION = re.compile(r"#[0-9]+")


def token_graphs(
    tokens: dict[str, int], *, blank: str | None, word_boundary: str | None
) -> GraphCompiler:
    """`blank` and `word_boundary` are a command's options. If None, they are found by name."""
    marks_words = any(token.startswith(WORD_START) for token in tokens)
    if word_boundary is None and not marks_words:
        word_boundary = next((name for name in _WORD_BOUNDARIES if name in tokens), None)
    return GraphCompiler.for_tokens(
        tokens, blank=_blank_column(tokens, blank), word_boundary=word_boundary or None
    )


def token_files(path: Path) -> list[Path]:
    """The file, and that in which Hugging Face keeps the tokens that a vocab.json lacks."""
    added = path.with_name("added_tokens.json")
    return [path, added] if path.name == "vocab.json" and added.is_file() else [path]


def read_tokens(path: Path) -> dict[str, int]:
    """{token: column}, from JSON, from lines of `TOKEN COLUMN`, or from a token on each line."""
    if path.suffix.lower() != ".json":
        return _read_text(path)
    tokens: dict[str, int] = {}
    for file in token_files(path):
        tokens = _read_json(file) | tokens
    return tokens


def _read_json(path: Path) -> dict[str, int]:
    try:
        tokens = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not JSON: {error}") from None
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return _as_vocabulary(path, [(token, column) for column, token in enumerate(tokens)])
    expected = f'{path}: expected one vocabulary, as {{"TOKEN": COLUMN, ...}}'
    if not isinstance(tokens, dict):
        raise FormatError(expected)
    for token, column in tokens.items():
        if type(column) is not int:
            raise FormatError(f"{expected}, but {token!r} has {column!r:.40}")
    return tokens


def _read_text(path: Path) -> dict[str, int]:
    lines = list(read_lines(path, "utf-8"))
    if all(len(line.split()) == 1 for _, line in lines):
        # An empty line may be a stray one or the space, and every later column depends on which.
        if gap := next((n for n, (number, _) in enumerate(lines, 1) if number != n), None):
            raise FormatError(f"{path}, line {gap} is empty; remove it, or write <space> there")
        return _as_vocabulary(path, [(line, number - 1) for number, line in lines])
    entries = []
    for number, line in lines:
        if not (match := _NUMBERED.fullmatch(line)):
            raise FormatError(f"{path}, line {number}: expected 'TOKEN COLUMN', got {line!r:.60}")
        if not _DISAMBIGUATION.fullmatch(match[1] or ""):  # k2 lists them after the last column
            entries.append((match[1] or " ", int(match[2])))
    return _as_vocabulary(path, entries)


def _as_vocabulary(path: Path, entries: list[tuple[str, int]]) -> dict[str, int]:
    tokens = dict(entries)
    for token, column in entries:
        if tokens[token] != column:
            raise FormatError(f"{path} lists the token {token!r} twice")
    if not tokens:
        raise FormatError(f"{path} holds no token")
    return tokens


def _blank_column(tokens: dict[str, int], blank: str | None) -> int:
    if blank is None:
        columns = {token.lower(): column for token, column in tokens.items()}
        for name in _BLANK_NAMES:
            if name in columns:
                return columns[name]
        raise ValueError(
            "no token is named like a blank, so give its column with --blank. "
            f"If it follows the last token, that is --blank={max(tokens.values(), default=-1) + 1}"
        )
    if blank.isdecimal():
        return int(blank)
    if blank not in tokens:
        raise ValueError(f"--blank is {blank!r}, which is neither a column nor a token")
    return tokens[blank]
