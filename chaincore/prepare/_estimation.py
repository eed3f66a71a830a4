"""From training transcripts to a phone LM, and to a table of pdfs."""

import dataclasses
import warnings
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from chaincore._errors import ChainWarning
from chaincore._fst import Fst
from chaincore._lexicon import (
    CtcUnits,
    LexiconLike,
    Pair,
    Speller,
    Symbol,
    Transcripts,
    Units,
    WordCount,
    as_lexicon,
    as_symbol,
    as_symbols,
    map_utterances,
)
from chaincore.prepare import _sizes
from chaincore.prepare._description import Recipe, implied_word_boundary
from chaincore.prepare._inventory import find_phones
from chaincore.prepare._options import GraphOptions
from chaincore.prepare._pdf_tables import tied_biphones
from chaincore.prepare._phone_lm import EDGE, Counts, count_ngrams, phone_lm_fst
from chaincore.prepare._pruning import prune

_USER = 4  # the stack level of the caller of GraphCompiler's method, from a function's helper


def new_speller(
    transcripts: Transcripts,
    lexicon: LexiconLike | None,
    *,
    phones: Iterable[Symbol] | None,
    silence: Symbol | None,
    oov: Symbol | None,
    blank: int | None,
) -> Speller:
    entries = None if lexicon is None else as_lexicon(lexicon)
    silence, oov = (None if each is None else as_symbol(each) for each in (silence, oov))
    if phones is None:
        phones = find_phones(transcripts, entries, silence, blank)
    boundary = implied_word_boundary(entries, silence)
    return Speller(as_symbols(phones), entries, silence, oov, boundary)


def estimate(
    transcripts: Transcripts,
    speller: Speller,
    options: GraphOptions,
    min_biphone_count: int | None,
    blank: int,
) -> tuple[Recipe, Fst]:
    """New pdfs, and a phone LM."""
    phones, is_biphone = speller.phones, options.context == "biphone"
    units: Units | None = CtcUnits(phones, blank) if blank else None
    _sizes.check_smoothed_size(options, len(phones), len(phones))
    if is_biphone and min_biphone_count is None and options.smoothing > 0:
        _sizes.check_graph_size(len(phones) ** 3)
    counts = _count(transcripts, speller, options)
    many_pdfs = ""
    if is_biphone:
        pairs = _count_pairs(counts)
        if min_biphone_count is not None:
            units = tied_biphones(phones, pairs, min_biphone_count)
        num_pairs = (len(phones) + 1) * len(phones) if options.smoothing > 0 else len(pairs)
        many_pdfs = _sizes.describe_many_pdfs(2 * num_pairs if units is None else units.num_pdfs)
    _warn(many_pdfs, _sizes.describe_many_states(options, counts))
    recipe = Recipe(options, speller, units)
    return recipe, _phone_lm(counts, recipe)


def reestimate(transcripts: Transcripts, recipe: Recipe) -> Fst:
    """A phone LM for the recipe's pdfs."""
    num_phones = len(recipe.speller.phones)
    _sizes.check_smoothed_size(recipe.options, num_phones, num_phones)
    counts = _count(transcripts, recipe.speller, recipe.options)
    _warn(_sizes.describe_many_states(recipe.options, counts))
    return _phone_lm(counts, recipe)


def respell(
    speller: Speller, lexicon: LexiconLike | None, *, silence: Symbol | None, oov: Symbol | None
) -> Speller:
    """Whatever is None stays as it is."""
    if lexicon is not None:
        speller = speller.with_lexicon(lexicon)
    if silence is not None:
        speller = dataclasses.replace(speller, silence=as_symbol(silence))
    if oov is not None:
        speller = dataclasses.replace(speller, oov=as_symbol(oov))
    return speller


def _count(transcripts: Transcripts, speller: Speller, options: GraphOptions) -> Counts:
    words = WordCount()
    slots = map_utterances(partial(speller.slots, count=words), transcripts, "transcripts")
    counts = count_ngrams(slots, options.order)
    words.report(speller.lexicon or (), speller.oov, stacklevel=_USER + 1)
    if len(counts) < 2:
        raise ValueError("transcripts holds no word to estimate a phone LM from")
    num_states = _sizes.count_unpruned_states(options, counts)
    _sizes.check_smoothed_size(options, len(speller.phones), num_states)
    return counts


def _count_pairs(counts: Counts) -> dict[Pair, float]:
    pairs: dict[Pair, float] = defaultdict(float)
    for history, followers in counts.items():
        for label, count in followers.items():
            if label != EDGE:
                pairs[history[-1], label] += count
    return pairs


def _phone_lm(counts: Counts, recipe: Recipe) -> Fst:
    options, num_phones = recipe.options, len(recipe.speller.phones)
    prune(counts, options.no_prune_order, options.num_extra_lm_states)
    long_histories = sum(len(history) > 1 for history in counts)
    _sizes.check_smoothed_size(options, num_phones, num_phones + long_histories)
    phone_lm = phone_lm_fst(counts, num_phones, options.order, options.smoothing)
    if options.context == "biphone":
        _sizes.check_biphone_size(phone_lm, recipe.units)
    return phone_lm


def _warn(*problems: str) -> None:
    if message := "; and ".join(filter(None, problems)):
        warnings.warn(message, ChainWarning, stacklevel=_USER)
