"""From training transcripts to a phone LM, and to a table of pdfs."""

import dataclasses
import warnings
from collections.abc import Iterable

from chaincore._arrays import INT32_MAX
from chaincore._errors import ChainWarning
from chaincore._fst import Fst, fst_of_arrays
from chaincore._graphs import sizes
from chaincore._graphs.bigram import estimate_bigram
from chaincore._graphs.counting import count_ngrams
from chaincore._graphs.description import Recipe, implied_word_boundary
from chaincore._graphs.inventory import find_phones
from chaincore._graphs.lookup import EDGE
from chaincore._graphs.options import GraphOptions
from chaincore._graphs.pdf_tables import monophone_units, tied_biphones, untied_biphones
from chaincore._lexicon import (
    CtcUnits,
    LexiconLike,
    Speller,
    Symbol,
    Transcripts,
    Units,
    WordCount,
    as_lexicon,
    as_symbol,
    as_symbols,
)

_USER = 4  # the stack level of the caller of GraphCompiler's method, from a method of _Counts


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
    return Speller(as_symbols(phones), entries, silence, oov, boundary, blank=blank)


def estimate(
    transcripts: Transcripts,
    speller: Speller,
    options: GraphOptions,
    min_biphone_count: int | None,
    blank: int,
) -> tuple[Recipe, Fst]:
    """New pdfs, and a phone LM."""
    phones = speller.phones
    units: Units | None = None
    if options.topology == "ctc":
        units = CtcUnits(phones, blank)
        _warn_of_moved_ids(units)
    elif options.context == "monophone":
        units = monophone_units(phones)
    elif min_biphone_count is None and options.smoothing > 0:
        sizes.check_graph_size(len(phones) ** 3)
    counts = _Counts(transcripts, speller, options)
    many_pdfs = ""
    if units is None:
        pairs = counts.pairs[counts.pairs["label"] != EDGE]
        if min_biphone_count is not None:
            seen = {(left, label): count for left, label, count in pairs.tolist()}
            units = tied_biphones(phones, seen, min_biphone_count)
        num_pairs = (len(phones) + 1) * len(phones) if options.smoothing > 0 else len(pairs)
        many_pdfs = sizes.describe_many_pdfs(2 * num_pairs if units is None else units.num_pdfs)
    phone_lm = counts.phone_lm(units, many_pdfs)
    return Recipe(options, speller, units or untied_biphones(phones, phone_lm)), phone_lm


def _warn_of_moved_ids(units: Units) -> None:
    """Training would go well, but whatever reads columns as ids would get other tokens."""
    for column, pdf in enumerate(units.pdfs):
        if isinstance(pdf.phone, int) and pdf.phone != column:
            warnings.warn(
                f"phones puts the token id {pdf.phone} in column {column}. For ids to be columns, "
                "as in other CTC losses, list them all in order, without the blank's",
                ChainWarning,
                stacklevel=_USER,
            )
            return


def reestimate(transcripts: Transcripts, recipe: Recipe) -> Fst:
    """A phone LM for the recipe's pdfs."""
    return _Counts(transcripts, recipe.speller, recipe.options).phone_lm(recipe.units)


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


class _Counts:
    """The n-grams of the transcripts."""

    def __init__(self, transcripts: Transcripts, speller: Speller, options: GraphOptions) -> None:
        self._options, self._num_phones = options, len(speller.phones)
        sizes.check_smoothed_size(options, self._num_phones, self._num_phones)
        words = WordCount()
        self._ngrams = count_ngrams(transcripts, speller, options.order, words)
        words.report(speller.lexicon or (), speller.oov, stacklevel=_USER + 1)
        self.pairs = self._ngrams.pairs()
        if not self.pairs["label"].any():
            raise ValueError("transcripts holds no word to estimate a phone LM from")

    def phone_lm(self, units: Units | None, problem: str = "") -> Fst:
        """`units` is None for untied biphones. `problem` joins any warning of the LM's size."""
        options, num_phones, ngrams = self._options, self._num_phones, self._ngrams
        if options.max_ngrams is not None:
            return estimate_bigram(self.pairs, num_phones, options.max_ngrams)
        no_prune_order = min(options.no_prune_order, INT32_MAX)
        num_kept = ngrams.count_histories(no_prune_order - 1)
        sizes.check_smoothed_size(options, num_phones, num_kept)
        large_lm = sizes.describe_large_lm(options, num_kept, len(self.pairs))
        sizes.warn(problem, large_lm, stacklevel=_USER)
        ngrams.prune(no_prune_order, min(options.num_extra_lm_states, INT32_MAX))
        if options.order > 2:
            num_states = num_phones + ngrams.count_histories(INT32_MAX)
            sizes.check_smoothed_size(options, num_phones, num_states)
        phone_lm = fst_of_arrays(*ngrams.to_fst(num_phones, options.smoothing))
        if options.context == "biphone":
            sizes.check_biphone_size(phone_lm, units)
        return phone_lm
