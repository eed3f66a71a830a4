"""A lexicon as users write it, brought to one form."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from chaincore._lexicon.lexicon_file import read_lexicon
from chaincore._lexicon.pronunciation import Pronunciation, probability_of
from chaincore._lexicon.symbols import Symbol, as_symbols, as_word, base_word, symbol_order

Lexicon: TypeAlias = Mapping[Symbol, list[tuple[Symbol, ...]]]
LexiconLike: TypeAlias = Mapping[Any, Any] | str | os.PathLike[str]


def as_lexicon(lexicon: LexiconLike) -> dict[Symbol, list[tuple[Symbol, ...]]]:
    """{word: its distinct pronunciations}, sorted so that the order of entries has no effect.

    A word's tuples are `Pronunciation`s only if their probabilities differ.
    """
    if isinstance(lexicon, str | os.PathLike):
        lexicon = read_lexicon(lexicon)
    if not isinstance(lexicon, Mapping):
        raise TypeError(f"lexicon must be a mapping or a path, got {type(lexicon).__name__}")

    entries = {key: _as_list(value) for key, value in lexicon.items()}
    # ["AH", "EY"] is two phones, unless the lexicon shows that it lists whole pronunciations.
    strings_are_whole = any(
        isinstance(item, str) and len(item.split()) > 1
        for items in entries.values()
        for item in items
    )
    merged: dict[Symbol, dict[tuple[Symbol, ...], float]] = {}
    for key, items in entries.items():
        nested = any(isinstance(item, list | tuple) for item in items)
        try:
            word = as_word(base_word(key) if isinstance(key, str) else key)
            ways = items if nested or strings_are_whole else [items]
            found = [(as_symbols(way), probability_of(way)) for way in ways]
        except (TypeError, ValueError) as error:
            raise type(error)(f"lexicon[{key!r}]: {error}") from None
        if not found or not all(phones for phones, _ in found):
            raise ValueError(f"lexicon[{key!r}]: a pronunciation needs at least one phone")
        probabilities = merged.setdefault(word, {})
        for phones, probability in found:
            probabilities[phones] = max(probability, probabilities.get(phones, 0))
    return {word: _in_order(merged[word]) for word in sorted(merged, key=symbol_order)}


def with_ids(lexicon: Lexicon, phones: Collection[Symbol]) -> Lexicon:
    """A file can hold ids only as text: "7" becomes 7, if all the `phones` are ids."""
    ids = {str(phone): phone for phone in phones if isinstance(phone, int)}
    if len(ids) < len(phones):
        return lexicon

    def as_ids(way: tuple[Symbol, ...]) -> Pronunciation:
        return Pronunciation((ids.get(str(phone), phone) for phone in way), probability_of(way))

    return as_lexicon({word: list(map(as_ids, ways)) for word, ways in lexicon.items()})


def _in_order(probabilities: dict[tuple[Symbol, ...], float]) -> list[tuple[Symbol, ...]]:
    ways = sorted(probabilities, key=lambda phones: list(map(symbol_order, phones)))
    if len(set(probabilities.values())) == 1:
        return ways
    return [Pronunciation(phones, probabilities[phones]) for phones in ways]


def _as_list(entry: Any) -> list[Any]:
    if isinstance(entry, Pronunciation):
        return [entry]
    if isinstance(entry, str):
        return [entry.split()]
    return list(entry) if isinstance(entry, Iterable) else [[entry]]
