"""Words and phones: names or integer ids, each brought to one canonical form."""

import operator
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeAlias

Symbol: TypeAlias = str | int

SPACE = "<space>"
_VARIANT = re.compile(r"(.*\S)\s*\(\d+\)")


def as_symbol(value: Any) -> Symbol:
    """A name in Unicode's composed form, so that both encodings of "é" match, or a plain int."""
    if isinstance(value, str):
        if value == " ":
            return SPACE
        if value.split() != [value]:
            raise ValueError(f"expected a word or phone with no white space, got {value!r}")
        return unicodedata.normalize("NFC", str(value))
    try:
        token_id = operator.index(value)
    except TypeError:
        raise TypeError(f"expected a string or an integer id, got {value!r}") from None
    if token_id < 0:
        raise ValueError(f"expected an id of 0 or more, got {token_id}; is it padding?")
    return token_id


def as_symbols(sequence: str | Iterable[Any]) -> tuple[Symbol, ...]:
    """The symbols of a sequence, or those between the white space of a string."""
    if isinstance(sequence, str):
        return tuple(unicodedata.normalize("NFC", sequence).split())
    if isinstance(sequence, bytes) or not isinstance(sequence, Iterable):
        raise TypeError(f"expected a string, or a sequence of strings or ids, got {sequence!r}")
    return tuple(map(as_symbol, sequence))


def as_word(value: Any) -> Symbol:
    """As `as_symbol`, but a word may have several parts, with one plain space between them."""
    if isinstance(value, str) and len(parts := value.split()) > 1:
        return unicodedata.normalize("NFC", " ".join(parts))
    return as_symbol(value)


def base_word(word: str) -> str:
    """The word that `word(2)` is a variant of; any other word as it is."""
    variant = _VARIANT.fullmatch(word)
    return variant[1] if variant else word


def symbol_order(symbol: Symbol) -> tuple[bool, Symbol]:
    """A sort key that puts ids before names."""
    return isinstance(symbol, str), symbol
