"""The content of graphs.json: all that graphs are built from, except the phone LM.

In version 1 the pdfs follow from the options and the LM. Version 2 lists them, and may have no LM.
Graphs that version 1 can describe are written in it, so that every release opens them.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from chaincore._errors import FormatError
from chaincore._fst import Fst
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
    as_symbols,
    probability_of,
)
from chaincore.prepare._options import GraphOptions
from chaincore.prepare._pdf_tables import UntiedBiphones, monophone_units

# The version covers the numbering of pdfs and the topologies' weights too: models depend on them.
_VERSIONS = (1, 2)


class Recipe(NamedTuple):
    options: GraphOptions
    speller: Speller
    units: Units | None  # None if they are the ones that version 1 implies

    def units_for(self, phone_lm: Fst | None) -> Units:
        phones = self.speller.phones
        if self.units is not None:
            return self.units
        if phone_lm is None:
            raise FormatError("graphs of format version 1 need a phone LM")
        if self.options.topology == "ctc":
            return CtcUnits(phones, blank=0)
        if self.options.context == "biphone":
            return UntiedBiphones(phones, phone_lm)
        return monophone_units(phones)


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
        "format_version": 1 if units is None else 2,
        "options": dataclasses.asdict(options),
        "phones": speller.phones,
        "silence": speller.silence,
        "oov": speller.oov,
        "lexicon": None if speller.lexicon is None else lexicon,
    }
    if probabilities:
        description["probabilities"] = probabilities
    if units is not None:
        description["word_boundary"] = speller.word_boundary
        description["word_positions"] = speller.word_positions
    if isinstance(units, CtcUnits):
        description["blank"] = units.blank
    if isinstance(units, ChainUnits):
        description["pdfs"] = list(map(tuple, units.pdfs))
        description["own_pdfs"] = [(*pair, *unit) for pair, unit in units.own.items()]
        description["shared_pdfs"] = list(units.shared)
    return description


def parse_description(description: Mapping[str, Any]) -> Recipe:
    version = description["format_version"]
    if version not in _VERSIONS:
        raise FormatError(
            f"these graphs have format version {version!r}, but this release reads versions "
            f"{_VERSIONS[0]} to {_VERSIONS[-1]}; upgrade chaincore"
        )
    options = GraphOptions(**description["options"])
    lexicon, silence, oov = _parse_lexicon(description), description["silence"], description["oov"]
    if version == 1:
        boundary = implied_word_boundary(lexicon, silence)
        speller = Speller(as_symbols(description["phones"]), lexicon, silence, oov, boundary)
        return Recipe(options, speller, None)
    phones = tuple(
        each if isinstance(each, str) else as_symbol(each) for each in description["phones"]
    )
    boundary, positions = description["word_boundary"], description["word_positions"]
    speller = Speller(phones, lexicon, silence, oov, boundary, bool(positions))
    if options.topology == "ctc":
        return Recipe(options, speller, CtcUnits(phones, description["blank"]))
    return Recipe(options, speller, _parse_chain_units(description, phones))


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
