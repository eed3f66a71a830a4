"""GraphCompiler: the denominator of a corpus, and a numerator for each of its transcripts."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from chaincore import DenominatorGraph, Supervision
from chaincore._fst import Fst
from chaincore._pickling import PicklesAsArguments
from chaincore.prepare import _folder
from chaincore.prepare._description import describe, parse_description
from chaincore.prepare._inventory import find_phones
from chaincore.prepare._lexicon import LexiconLike, as_lexicon
from chaincore.prepare._numerator import describe_dead_end, transcript_acceptor
from chaincore.prepare._openfst import kaldifst, to_openfst
from chaincore.prepare._options import GraphOptions
from chaincore.prepare._phone_lm import count_ngrams, phone_lm_fst
from chaincore.prepare._pruning import prune
from chaincore.prepare._speller import Speller, Transcript, Transcripts, map_utterances
from chaincore.prepare._symbols import Symbol, as_symbol, as_symbols
from chaincore.prepare._topology import (
    Pdf,
    PhoneSegment,
    chain_topology,
    ctc_topology,
    phone_segments,
)
from chaincore.prepare._unknown_words import WordCount

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from chaincore import Alignment

_ESTIMATE_AGAIN = "estimate the graphs with this transcript too, or with smoothing above 0"
_EMPTY_TRANSCRIPT = (
    "the transcript is empty, and in the chain topology every frame needs a phone: "
    "leave the utterance out, or estimate the graphs with `silence`"
)


class GraphCompiler(PicklesAsArguments):
    """A denominator graph, and numerators that match it, for flat-start LF-MMI or CTC-CRF.

    Make one with `estimate` or `load`. It is immutable, and pickles for `DataLoader` workers.
    """

    def __init__(self, description: Mapping[str, Any], phone_lm: Fst) -> None:
        options, speller = parse_description(description)
        self._options = options
        self._speller = speller
        self._phone_lm = phone_lm
        if options.topology == "ctc":
            topology = ctc_topology(speller.phones, phone_lm)
        else:
            topology = chain_topology(
                speller.phones, phone_lm, biphone=options.context == "biphone"
            )
        self._pdfs = topology.pdfs
        # Its input side is the denominator. A numerator is the part with a transcript's phones on
        # the output side, so the two have the same weights, to the bit.
        kaldifst.arcsort(topology.transducer, sort_type="olabel")
        self._pdfs_to_phones = kaldifst.compose(topology.transducer, to_openfst(phone_lm))
        kaldifst.rmepsilon(self._pdfs_to_phones)
        kaldifst.arcsort(self._pdfs_to_phones, sort_type="olabel")

    @classmethod
    def estimate(
        cls,
        transcripts: Transcripts,
        lexicon: LexiconLike | None = None,
        *,
        topology: str = "chain",
        context: str = "biphone",
        order: int = 4,
        no_prune_order: int = 3,
        num_extra_lm_states: int = 1000,
        smoothing: float = 0.0,
        silence: Symbol | None = None,
        oov: Symbol | None = None,
        phones: Iterable[Symbol] | None = None,
    ) -> GraphCompiler:
        """Estimate a phone LM from the training transcripts, and build the graphs on it.

        Args:
            transcripts: one for each utterance, or {utterance id: transcript}. With a lexicon, a
                transcript is a string or a sequence of words. Without one, the phones are a
                string's characters, or a sequence's tokens or ids.
            lexicon: {word: pronunciations}, or the path of a file for `read_lexicon`.
            topology: "chain" (a pdf to enter a phone and one to stay in it) or "ctc".
            context: "biphone" or "monophone", for the chain topology. CTC has no context.
            order: the n of the n-gram phone LM.
            no_prune_order: the LM keeps all the states of this order,
            num_extra_lm_states: and this many more.
            smoothing: a count added to each LM state and shared among all phones, so that every
                transcript has a path. At 0 there are arcs only for what was seen.
            silence: a phone that may come before, between and after words.
            oov: the word of the lexicon that stands in for those that it lacks. A warning
                counts them, and names the commonest.
            phones: all the phones, in the order of their pdfs. By default those found, sorted.
        """
        options = GraphOptions(
            topology=topology,
            context=context,
            order=order,
            no_prune_order=no_prune_order,
            num_extra_lm_states=num_extra_lm_states,
            smoothing=smoothing,
        )
        if topology == "ctc":
            options = dataclasses.replace(options, context="monophone")
        transcripts = _as_collection(transcripts)
        entries = None if lexicon is None else as_lexicon(lexicon)
        silence, oov = (None if each is None else as_symbol(each) for each in (silence, oov))
        if phones is None:
            phones = find_phones(transcripts, entries, silence, topology)
        speller = Speller(as_symbols(phones), entries, silence, oov)

        words = WordCount()
        slots = map_utterances(partial(speller.slots, count=words), transcripts, "transcripts")
        counts = count_ngrams(slots, order)
        words.report(entries or (), oov)
        if len(counts) < 2:
            raise ValueError("transcripts holds no word to estimate a phone LM from")
        prune(counts, no_prune_order, num_extra_lm_states)
        phone_lm = phone_lm_fst(counts, len(speller.phones), order, options.smoothing)
        return cls(describe(options, speller), phone_lm)

    @cached_property
    def denominator(self) -> DenominatorGraph:
        """The denominator graph, with `boundary="utterance"`."""
        return DenominatorGraph(self.denominator_fst, boundary="utterance")

    @cached_property
    def denominator_fst(self) -> Fst:
        """The denominator as an FST: `den.fst`."""
        return Fst.read(self._pdfs_to_phones)

    @property
    def num_pdfs(self) -> int:
        """The number of outputs that the network needs."""
        return len(self._pdfs)

    @property
    def pdfs(self) -> tuple[Pdf, ...]:
        """What each output stands for."""
        return self._pdfs

    @property
    def phones(self) -> tuple[Symbol, ...]:
        """The phones, characters or token ids."""
        return self._speller.phones

    def supervision(
        self, transcripts: Transcripts, lengths: ArrayLike | None = None
    ) -> Supervision:
        """A numerator for each transcript; `lengths` is (batch,), in output frames.

        A numerator holds each of the denominator's paths that say the transcript, once and with
        its weight. Raises ValueError for an unknown word, or if there is no such path.
        """
        words = WordCount()
        numerator = partial(self._numerator, count=words)
        numerators = list(map_utterances(numerator, _as_collection(transcripts), "transcripts"))
        if words.is_mostly_unknown:  # a few are no news in every batch of a training run
            words.report(self._speller.lexicon or (), self._speller.oov)
        return Supervision(numerators, lengths)

    def _numerator(self, transcript: Transcript, count: WordCount) -> Fst:
        slots = self._speller.slots(transcript, count)
        is_frameless = not slots and self._options.topology == "chain"
        numerator = kaldifst.compose(self._pdfs_to_phones, transcript_acceptor(slots))
        if numerator.num_states == 0:
            ngram = describe_dead_end(slots, self._phone_lm, self.phones, self._options.order)
            raise ValueError(
                f"the phone LM has never seen the n-gram {ngram}, so the transcript has no path; "
                + (_EMPTY_TRANSCRIPT if is_frameless else _ESTIMATE_AGAIN)
            )
        if is_frameless:
            raise ValueError(_EMPTY_TRANSCRIPT)
        return Fst.read(numerator)

    def phone_segments(self, alignment: Alignment) -> list[list[PhoneSegment]]:
        """The phones of each sequence in a result of `chaincore.align`; none if it failed."""
        largest = alignment.pdfs.max(initial=-1)
        if largest >= self.num_pdfs:
            raise ValueError(
                f"alignment has the pdf {largest}, but these graphs have {self.num_pdfs} pdfs"
            )
        return [
            phone_segments([self._pdfs[pdf] for pdf in row if pdf >= 0])
            for row in alignment.pdfs.tolist()
        ]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder for `load`, whole or not at all. It may replace an earlier one."""
        table = _folder.pdf_table(self._pdfs, biphone=self._options.context == "biphone")
        _folder.write_folder(folder, **self._arguments(), den=self.denominator_fst, pdfs=table)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> GraphCompiler:
        """Open a folder that `save` or `chaincore make-graphs` wrote, in any release so far."""
        return cls(*_folder.read_folder(folder))

    def __repr__(self) -> str:
        options = self._options
        return (
            f"GraphCompiler(topology={options.topology!r}, context={options.context!r}, "
            f"order={options.order}, {len(self.phones)} phones, {self.num_pdfs} pdfs)"
        )

    def _arguments(self) -> dict[str, Any]:
        return {"description": describe(self._options, self._speller), "phone_lm": self._phone_lm}


def _as_collection(transcripts: Transcripts) -> Transcripts:
    if isinstance(transcripts, str | bytes | os.PathLike):
        raise TypeError(
            f"transcripts must hold one transcript for each utterance, got {transcripts!r:.60}; "
            "put a single one in a list, and read a file with read_transcripts"
        )
    return transcripts if isinstance(transcripts, Mapping) else list(transcripts)
