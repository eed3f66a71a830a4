"""A trained CTC model's vocabulary, taken as it is."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from chaincore._errors import ChainWarning
from chaincore._graphs.description import Recipe
from chaincore._graphs.inventory import MAX_CTC_ID
from chaincore._graphs.options import GraphOptions, as_integer
from chaincore._lexicon import (
    BLANK_NAMES,
    SPACE,
    CtcUnits,
    LexiconLike,
    Speller,
    Symbol,
    as_symbol,
    is_silent,
    usual_boundary,
)


def recipe_for_tokens(
    tokens: Iterable[Any] | Mapping[Any, int],
    blank: int,
    word_boundary: Symbol | None,
    lexicon: LexiconLike | None,
) -> Recipe:
    blank = as_integer("blank", blank, 0)
    phones = tuple(_tokens_around_blank(tokens, blank))
    if word_boundary is not None:
        word_boundary = as_symbol(word_boundary)
        if word_boundary not in phones:
            raise ValueError(f"word_boundary is {word_boundary!r}, which is not one of the tokens")
    elif lexicon is None:
        word_boundary = SPACE if SPACE in phones else usual_boundary(phones)
    speller = Speller(
        phones, None, silence=None, oov=None, word_boundary=word_boundary, blank=blank
    )
    if lexicon is not None:
        speller = speller.with_lexicon(lexicon)
    options = GraphOptions(topology="ctc", context="monophone")
    return Recipe(options, speller, CtcUnits(phones, blank))


def _tokens_around_blank(tokens: Iterable[Any] | Mapping[Any, int], blank: int) -> list[Symbol]:
    """A name for each column but the blank's, which need not be among `tokens`."""
    names = _by_column(tokens)
    last = max(names, default=-1)
    if last > MAX_CTC_ID:
        raise ValueError(f"a token's column may be {MAX_CTC_ID:,} at most, got {last:,}")
    if blank > last + 1:
        raise ValueError(f"blank is {blank}, but the last column of tokens is {last}")
    _check_blank(names, blank)
    names.pop(blank, None)
    if not names:
        raise ValueError("tokens holds no token besides the blank")
    as_given = set(names.values())
    return [
        _as_token(names[column], as_given) if column in names else f"<unused-{column}>"
        for column in range(max(last, blank) + 1)
        if column != blank
    ]


def _by_column(tokens: Iterable[Any] | Mapping[Any, int]) -> dict[int, Any]:
    if isinstance(tokens, set | frozenset | str | bytes) or not isinstance(tokens, Iterable):
        raise TypeError(
            f"tokens must be a list in the order of the columns, or {{token: column}}, "
            f"got {type(tokens).__name__}"
        )
    if not isinstance(tokens, Mapping):
        return dict(enumerate(tokens))
    names: dict[int, Any] = {}
    for token, given in tokens.items():
        try:
            column = operator.index(given)
        except TypeError:
            raise TypeError(f"tokens[{token!r}] must be a column, got {given!r:.60}") from None
        if column < 0:
            raise ValueError(f"tokens[{token!r}] must be a column of 0 or more, got {column}")
        if column in names and not (is_silent(str(token)) and is_silent(str(names[column]))):
            raise ValueError(f"tokens gives column {column} to {names[column]!r} and {token!r}")
        names.setdefault(column, token)  # <s> and </s> may share one
    return names


def _as_token(token: Any, as_given: set[Any]) -> Symbol:
    """Vocabularies hold white space, and both encodings of "é". Such tokens keep their names."""
    if not isinstance(token, str):
        return as_symbol(token)
    with suppress(ValueError):
        if (symbol := as_symbol(token)) not in as_given:
            return symbol
    return str(token)


def _check_blank(names: Mapping[int, Any], blank: int) -> None:
    name = names.get(blank)
    if not isinstance(name, str) or len(name) != 1:
        return
    for column, other in names.items():
        if str(other).lower() in BLANK_NAMES:
            message = (
                f"blank is column {blank}, which is the token {name!r}; "
                f"if the model's blank is {other!r}, give blank={column}"
            )
            warnings.warn(message, ChainWarning, stacklevel=5)
            return
