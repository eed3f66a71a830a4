"""The content of graphs.json: all that graphs are built from, except the phone LM."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from chaincore._errors import FormatError
from chaincore.prepare._options import GraphOptions
from chaincore.prepare._pronunciation import Pronunciation, probability_of
from chaincore.prepare._speller import Speller
from chaincore.prepare._symbols import as_symbols

# The version covers the numbering of pdfs and the topologies' weights too: models depend on them.
_FORMAT_VERSION = 1


def describe(options: GraphOptions, speller: Speller) -> dict[str, Any]:
    entries = (speller.lexicon or {}).items()
    # Pairs, as a word may be an id and JSON's keys are strings.
    lexicon = [(word, list(map(tuple, ways))) for word, ways in entries]
    probabilities = [
        (word, list(map(probability_of, ways)))
        for word, ways in entries
        if isinstance(ways[0], Pronunciation)
    ]
    return {
        "format_version": _FORMAT_VERSION,
        "options": dataclasses.asdict(options),
        "phones": speller.phones,
        "silence": speller.silence,
        "oov": speller.oov,
        "lexicon": None if speller.lexicon is None else lexicon,
    } | ({"probabilities": probabilities} if probabilities else {})


def parse_description(description: Mapping[str, Any]) -> tuple[GraphOptions, Speller]:
    version = description["format_version"]
    if version != _FORMAT_VERSION:
        raise FormatError(
            f"these graphs have format version {version!r}, but this release reads version "
            f"{_FORMAT_VERSION}; upgrade chaincore"
        )
    entries = description["lexicon"]
    lexicon = None if entries is None else dict(entries)
    for word, probabilities in description.get("probabilities", ()):
        if lexicon is None or word not in lexicon:
            raise FormatError(f"{word!r} has probabilities, but is not in the lexicon")
        lexicon[word] = [
            Pronunciation(*way) for way in zip(lexicon[word], probabilities, strict=True)
        ]
    phones = as_symbols(description["phones"])
    speller = Speller(phones, lexicon, description["silence"], description["oov"])
    return GraphOptions(**description["options"]), speller
