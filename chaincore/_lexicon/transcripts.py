"""Transcripts as callers give them, and the words that they hold."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from chaincore._lexicon.lexicon import Lexicon
from chaincore._lexicon.symbols import Symbol, as_symbol, as_symbols, as_word

Transcript: TypeAlias = str | Iterable[Any]
Transcripts: TypeAlias = Iterable[Transcript] | Mapping[Any, Transcript]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Word(NamedTuple):
    symbol: Symbol  # in the canonical form of lexicons and phones
    spelling: Symbol  # as the caller wrote it


def as_collection(transcripts: Transcripts) -> Transcripts:
    if isinstance(transcripts, str | bytes | os.PathLike):
        raise TypeError(
            f"transcripts must hold one transcript for each utterance, got {transcripts!r:.60}; "
            "put a single one in a list, and read a file with read_transcripts"
        )
    return transcripts if isinstance(transcripts, Mapping) else list(transcripts)


def split_words(transcript: Transcript, *, phrases: bool = False) -> list[Word]:
    """A string's fields, or a sequence's items, which may hold spaces if `phrases` is set."""
    if isinstance(transcript, str):
        return [Word(unicodedata.normalize("NFC", word), word) for word in transcript.split()]
    is_sequence = isinstance(transcript, Iterable) and not isinstance(transcript, bytes)
    items = list(transcript if is_sequence else as_symbols(transcript))
    symbols = map(as_word if phrases else as_symbol, items)
    return [
        Word(symbol, str(item) if isinstance(item, str) else symbol)
        for symbol, item in zip(symbols, items, strict=True)
    ]


def join_phrases(parts: list[Word], lexicon: Lexicon, most_parts: int) -> list[Word]:
    """An entry such as "ice cream" stands for its parts if one of them is unknown."""
    words, start = [], 0
    while start < len(parts):
        word, stop = parts[start], start + 1
        for end in range(start + 2, min(start + most_parts, len(parts)) + 1):
            symbols, spellings = zip(*parts[start:end], strict=True)
            phrase = " ".join(map(str, symbols))
            if phrase in lexicon and not all(symbol in lexicon for symbol in symbols):
                word, stop = Word(phrase, " ".join(map(str, spellings))), end
        words.append(word)
        start = stop
    return words


def map_utterances(
    function: Callable[[_Item], _Result],
    utterances: Iterable[_Item] | Mapping[Any, _Item],
    argument: str,
) -> Iterator[_Result]:
    """Apply `function` to each item, so that an error names its utterance id or its index."""
    keyed = isinstance(utterances, Mapping)
    for key, item in utterances.items() if keyed else enumerate(utterances):  # type: ignore
        try:
            yield function(item)
        except (TypeError, ValueError) as error:
            name = f"utterance {key!r}" if keyed else f"{argument}[{key}]"
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name}: {error}") from None
