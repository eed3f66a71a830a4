"""The content of graphs.json: all that graphs are built from, except the phone LM.

In version 1 the pdfs follow from the options and the LM. Version 2 lists them, and may have no LM.
Version 3, which is the one written, may have a back-off LM.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from chaincore._errors import FormatError
from chaincore._fst import Fst
from chaincore._graphs.bigram import is_bigram_of
from chaincore._graphs.options import GraphOptions
from chaincore._graphs.pdf_tables import monophone_units, untied_biphones
from chaincore._lexicon import (
    SPACE,
    ChainUnits,
    CtcUnits,
    Lexicon,
    Pdf,
    Pronunciation,
    Speller,
    Symbol,
    Units,
    as_symbol,
    probability_of,
)

# The version covers the numbering of pdfs and the topologies' weights too: models depend on them.
_VERSIONS = (1, 2, 3)
_LEAST_COST = -50.0  # an LM's are at least 0, unless its weights were pushed


class Recipe(NamedTuple):
    options: GraphOptions
    speller: Speller
    units: Units


def implied_word_boundary(lexicon: Lexicon | None, silence: Symbol | None) -> Symbol | None:
    """Words that are spelled as characters are parted by a space, unless by optional silence."""
    return SPACE if lexicon is None and silence is None else None


def describe(recipe: Recipe) -> dict[str, Any]:
    options, speller, units = recipe
    entries = (speller.lexicon or {}).items()
    # Pairs, as a word may be an id and JSON's keys are strings.
    lexicon = [(word, list(map(tuple, ways))) for word, ways in entries]
    probabilities = [
        (word, list(map(probability_of, ways)))
        for word, ways in entries
        if isinstance(ways[0], Pronunciation)
    ]
    description: dict[str, Any] = {
        "format_version": _VERSIONS[-1],
        "options": dataclasses.asdict(options),
        "phones": speller.phones,
        "silence": speller.silence,
        "oov": speller.oov,
        "lexicon": None if speller.lexicon is None else lexicon,
        "probabilities": probabilities,
        "word_boundary": speller.word_boundary,
        "word_positions": speller.word_positions,
    }
    if isinstance(units, CtcUnits):
        description["blank"] = units.blank
    if isinstance(units, ChainUnits):
        description["pdfs"] = list(map(tuple, units.pdfs))
        description["own_pdfs"] = [(*pair, *unit) for pair, unit in units.own.items()]
        description["shared_pdfs"] = list(units.shared)
    return description


def check_version(description: Mapping[str, Any]) -> None:
    version = description["format_version"]
    if version not in _VERSIONS:
        raise FormatError(
            f"these graphs have format version {version!r}, but this release reads versions "
            f"{_VERSIONS[0]} to {_VERSIONS[-1]}; upgrade chaincore"
        )


def parse_description(description: Mapping[str, Any], phone_lm: Fst | None) -> Recipe:
    check_version(description)
    options = GraphOptions(**description["options"])
    lexicon, silence, oov = _parse_lexicon(description), description["silence"], description["oov"]
    phones = tuple(
        each if isinstance(each, str) else as_symbol(each) for each in description["phones"]
    )
    boundary = description.get("word_boundary", implied_word_boundary(lexicon, silence))
    positions = bool(description.get("word_positions"))
    blank = description.get("blank", 0) if options.topology == "ctc" else None
    speller = Speller(phones, lexicon, silence, oov, boundary, positions, blank)
    if phone_lm is not None and not _is_lm_of(phone_lm, len(phones), options):
        raise FormatError(f"phone_lm.fst is no LM of graphs.json's {len(phones)} phones")
    if description["format_version"] == 1:
        return Recipe(options, speller, _implied_units(options, phones, phone_lm))
    if options.topology == "ctc":
        return Recipe(options, speller, CtcUnits(phones, description["blank"]))
    return Recipe(options, speller, _parse_chain_units(description, phones))


def has_labels_up_to(graph: Fst, largest: int) -> bool:
    labels = graph.arcs["label"]
    return bool(len(labels) and graph.start >= 0 and 1 <= labels.min() <= labels.max() <= largest)


def _is_lm_of(phone_lm: Fst, num_phones: int, options: GraphOptions) -> bool:
    if (phone_lm.arcs["cost"] < _LEAST_COST).any():
        return False
    if options.max_ngrams is None:
        return has_labels_up_to(phone_lm, num_phones)
    return is_bigram_of(phone_lm, num_phones)


def _implied_units(options: GraphOptions, phones: Sequence[Symbol], phone_lm: Fst | None) -> Units:
    if phone_lm is None:
        raise FormatError("graphs of format version 1 need a phone LM")
    if options.topology == "ctc":
        return CtcUnits(phones, blank=0)
    if options.context == "biphone":
        return untied_biphones(phones, phone_lm)
    return monophone_units(phones)


def _parse_lexicon(description: Mapping[str, Any]) -> Lexicon | None:
    entries = description["lexicon"]
    lexicon = None if entries is None else dict(entries)
    for word, probabilities in description.get("probabilities", ()):
        if lexicon is None or word not in lexicon:
            raise FormatError(f"{word!r} has probabilities, but is not in the lexicon")
        lexicon[word] = [
            Pronunciation(*way) for way in zip(lexicon[word], probabilities, strict=True)
        ]
    return lexicon


def _parse_chain_units(description: Mapping[str, Any], phones: tuple[Symbol, ...]) -> ChainUnits:
    pdfs = [Pdf(*fields) for fields in description["pdfs"]]
    own = {(left, label): (enter, loop) for left, label, enter, loop in description["own_pdfs"]}
    shared = [(enter, loop) for enter, loop in description["shared_pdfs"]]
    if len(shared) != len(phones):
        raise FormatError(f"there are {len(phones)} phones, but shared pdfs for {len(shared)}")
    for unit in (*own.values(), *shared):
        if not all(type(pdf) is int and 0 <= pdf < len(pdfs) for pdf in unit):
            raise FormatError(f"a phone has the pdfs {unit}, but there are {len(pdfs)} in all")
    return ChainUnits(pdfs, own, shared)
