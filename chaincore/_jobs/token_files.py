"""A CTC model's vocabulary as it is published.

| File           | From                | Holds                                               |
| vocab.json     | Hugging Face        | {TOKEN: COLUMN}, one for each language, or a list   |
| tokenizer.json | Hugging Face        | the same, or [TOKEN, SCORE] pairs, in its "model"   |
| tokens.txt     | k2, WeNet, ESPnet   | lines of TOKEN COLUMN, or a token on each line      |
| dict.ltr.txt   | fairseq             | lines of TOKEN COUNT, after four implied tokens     |
| bpe.model      | SentencePiece       | its binary model. bpe.vocab has lines of TOKEN SCORE |
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from chaincore import FormatError
from chaincore._extras import import_extra
from chaincore._files import open_file, read_lines
from chaincore._graphs import GraphCompiler
from chaincore._lexicon import BLANK_NAMES, usual_boundary

_NAMES = ("vocab.json", "tokens.txt", "tokenizer.json", "dict.ltr.txt", "bpe.model")
_FAIRSEQ_FIRST = ("<s>", "<pad>", "</s>", "<unk>")
_NUMBERED = re.compile(r"(?:(\S+)\s+)?([0-9]+)")  # a lone number is the column of the space
_DISAMBIGUATION = re.compile(r"#[0-9]+")


class Vocabulary(NamedTuple):
    columns: dict[str, int]
    blank: int | None = None  # where the model's files say so
    word_boundary: str | None = None


def vocabulary_in(folder: Path) -> Path | None:
    return next((folder / name for name in _NAMES if (folder / name).exists()), None)


def token_graphs(
    vocabulary: Vocabulary, *, blank: str | None, word_boundary: str | None
) -> GraphCompiler:
    """`blank` and `word_boundary` are a command's options. If None, the vocabulary shows them."""
    if word_boundary is None:
        word_boundary = vocabulary.word_boundary or usual_boundary(vocabulary.columns)
    column = _blank_column(vocabulary, blank)
    return GraphCompiler.for_tokens(
        vocabulary.columns, blank=column, word_boundary=word_boundary or None
    )


def read_tokens(path: Path) -> Vocabulary:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _read_huggingface(path)
    if suffix == ".model":
        return Vocabulary(_in_order(path, _read_sentencepiece(path)))
    lines = list(read_lines(path, "utf-8"))
    if suffix == ".vocab":
        lines = [(number, line.partition("\t")[0]) for number, line in lines]
    if any(len(line.split()) > 1 for _, line in lines):
        return _read_numbered(path, lines)
    # An empty line may be a stray one or the space, and every later column depends on which.
    if gap := next((n for n, (number, _) in enumerate(lines, 1) if number != n), None):
        raise FormatError(f"{path}, line {gap} is empty; remove it, or write <space> there")
    return Vocabulary(_in_order(path, (line for _, line in lines)))


def _read_numbered(path: Path, lines: list[tuple[int, str]]) -> Vocabulary:
    entries = []
    for number, line in lines:
        if not (match := _NUMBERED.fullmatch(line.removesuffix(" #fairseq:overwrite"))):
            raise FormatError(f"{path}, line {number}: expected 'TOKEN COLUMN', got {line!r:.60}")
        if not _DISAMBIGUATION.fullmatch(match[1] or ""):  # k2 lists them after the last column
            entries.append((match[1] or " ", int(match[2])))
    numbers = [number for _, number in entries]
    # fairseq sorts its tokens by their counts, or gives them all a 1, and lists no blank.
    are_counts = path.name.startswith("dict.") or numbers == sorted(numbers, reverse=True)
    are_columns = len(set(numbers)) == len(numbers) and max(numbers, default=0) <= len(numbers)
    if are_counts and not are_columns and not any(t.lower() in BLANK_NAMES for t, _ in entries):
        tokens = [*_FAIRSEQ_FIRST, *(token for token, _ in entries if token not in _FAIRSEQ_FIRST)]
        return Vocabulary(_in_order(path, tokens), blank=0)
    return Vocabulary(_checked(path, entries))


def _read_sentencepiece(path: Path) -> list[str]:
    with open_file(path) as file:
        data = file.read()
    model = import_extra("sentencepiece", extra="prepare").SentencePieceProcessor()
    try:
        model.load_from_serialized_proto(data)
        return [model.id_to_piece(column) for column in range(len(model))]
    except (RuntimeError, UnicodeError):
        raise FormatError(f"{path} is not a SentencePiece model") from None


def _read_huggingface(path: Path) -> Vocabulary:
    """The files beside it tell which tokens were added later, and which the model has."""

    def beside(name: str) -> dict[str, Any]:
        is_there = path.name in _NAMES and path.with_name(name).is_file()
        return _as_dict(_read_json(path.with_name(name))) if is_there else {}

    tokenizer, config = beside("tokenizer_config.json"), beside("config.json")
    tokens, added = _read_json(path), beside("added_tokens.json")
    try:
        for column, token in tokenizer.get("added_tokens_decoder", {}).items():
            added[token["content"]] = int(column)
        if "vocab" in _as_dict(_as_dict(tokens).get("model")):
            added |= {token["content"]: token["id"] for token in tokens.get("added_tokens", ())}
            tokens = tokens["model"]["vocab"]
            tokens = [token for token, _ in tokens] if isinstance(tokens, list) else tokens
        tokens = _as_dict(_as_dict(tokens).get(tokenizer.get("target_lang"))) or tokens
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"the tokenizer in {path.parent} is damaged: {error!r}") from None
    columns = _as_columns(path, tokens)
    taken = set(columns.values())
    columns = {t: c for t, c in _as_columns(path, added).items() if c not in taken} | columns
    blank, size = config.get("pad_token_id"), config.get("vocab_size")
    if type(size) is int and size > 1:
        columns = {token: column for token, column in columns.items() if column < size}
        if size - 1 not in columns.values():
            columns[f"<unused-{size - 1}>"] = size - 1
    boundary = tokenizer.get("word_delimiter_token")
    return Vocabulary(
        columns,
        blank if type(blank) is int else None,
        boundary if isinstance(boundary, str) and boundary in columns else None,
    )


def _read_json(path: Path) -> Any:
    with open_file(path) as file:
        data = file.read()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not JSON: {error}") from None


def _as_dict(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _as_columns(path: Path, tokens: Any) -> dict[str, int]:
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return _in_order(path, tokens)
    expected = f'{path}: expected one vocabulary, as {{"TOKEN": COLUMN, ...}}'
    if not isinstance(tokens, dict):
        raise FormatError(expected)
    for token, column in tokens.items():
        if type(column) is not int:
            raise FormatError(f"{expected}, but {token!r} has {column!r:.40}")
    return tokens


def _in_order(path: Path, tokens: Iterable[str]) -> dict[str, int]:
    return _checked(path, [(token, column) for column, token in enumerate(tokens)])


def _checked(path: Path, entries: list[tuple[str, int]]) -> dict[str, int]:
    tokens = dict(entries)
    for token, column in entries:
        if tokens[token] != column:
            raise FormatError(f"{path} lists the token {token!r} twice")
    if not tokens:
        raise FormatError(f"{path} holds no token")
    return tokens


def _blank_column(vocabulary: Vocabulary, blank: str | None) -> int:
    columns = vocabulary.columns
    if blank is not None:
        if not blank.isdecimal() and blank not in columns:
            raise ValueError(f"--blank is {blank!r}, which is neither a column nor a token")
        return int(blank) if blank.isdecimal() else columns[blank]
    # A config's `pad_token_id` may be a default that nobody set, so it cannot name a letter.
    is_letter = any(len(token) == 1 and c == vocabulary.blank for token, c in columns.items())
    named = {token.lower(): column for token, column in columns.items()}
    found = [named[name] for name in BLANK_NAMES if name in named]
    if vocabulary.blank is not None and not (is_letter and found):
        return vocabulary.blank
    if found:
        return found[0]
    raise ValueError(
        "no token is named like a blank, so give its column with --blank. "
        f"If it follows the last token, that is --blank={max(columns.values(), default=-1) + 1}"
    )
