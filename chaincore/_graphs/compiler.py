"""GraphCompiler: the public face of this package. Each method hands its work to a module."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from chaincore import DenominatorGraph, Supervision
from chaincore._align import WordAlignment, align_transcripts
from chaincore._fst import Fst
from chaincore._graphs import estimation
from chaincore._graphs.builder import choose_builder
from chaincore._graphs.description import Recipe, describe, parse_description
from chaincore._graphs.folder import read_folder, write_folder
from chaincore._graphs.kaldi_model import read_model
from chaincore._graphs.options import GraphOptions, as_integer
from chaincore._graphs.quick_speller import QuickSpeller
from chaincore._graphs.token_model import TokenModel
from chaincore._graphs.tokens import recipe_for_tokens
from chaincore._graphs.topology import PhoneSegment, phone_segments
from chaincore._lexicon import (
    LexiconLike,
    Pdf,
    Slot,
    Speller,
    Symbol,
    Transcript,
    Transcripts,
    Units,
    WordCount,
    as_collection,
    map_utterances,
)
from chaincore._pickling import PicklesAsArguments

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from chaincore import Alignment


class GraphCompiler(PicklesAsArguments):
    """A denominator graph, and numerators that match it, for flat-start LF-MMI or CTC-CRF.

    Make one with `estimate`, `for_tokens`, `from_kaldi` or `load`. It is immutable, and pickles
    for `DataLoader` workers.
    """

    def __init__(self, description: Mapping[str, Any], phone_lm: Fst | None) -> None:
        self._adopt(parse_description(description, phone_lm), phone_lm, description.get("den_fst"))

    @classmethod
    def _of(
        cls, recipe: Recipe, phone_lm: Fst | None = None, den_fst: Fst | None = None
    ) -> GraphCompiler:
        return object.__new__(cls)._adopt(recipe, phone_lm, den_fst)

    def _adopt(self, recipe: Recipe, phone_lm: Fst | None, den_fst: Fst | None) -> GraphCompiler:
        self._recipe, self._phone_lm, self._den_fst = recipe, phone_lm, den_fst
        self._speller, self._units = recipe.speller, recipe.units
        self._builder = choose_builder(recipe, phone_lm, den_fst)
        return self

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
        min_biphone_count: int | None = None,
        blank: int = 0,
        max_ngrams: int | None = None,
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
            no_prune_order: the LM keeps all the states of this order.
            num_extra_lm_states: the LM has this many states more, chosen for their likelihood.
            smoothing: a count added to each LM state and shared among all phones, so that every
                transcript has a path. At 0 there are arcs only for what was seen.
            silence: a phone that may come before, between and after words.
            oov: the word of the lexicon that stands in for those that it lacks. A warning
                counts them, and names the commonest.
            phones: all the phones, in the order of their pdfs. By default those found, sorted.
            min_biphone_count: pairs of phones that are seen less often, or never, share their
                phone's pdfs. By default each pair that is seen has its own.
            blank: the column of CTC's blank. The phones fill the others, so a token id is its
                own column. If `phones` moves one, a `ChainWarning` says so.
            max_ngrams: with `order=2`, make the LM a back-off bigram that keeps at most this many
                pairs, and in which every transcript has a path. It suits thousands of tokens, and
                needs CTC's topology or monophones.

        Returns:
            The graphs, with pdfs numbered for these transcripts.

        Raises:
            ValueError: for an unknown word, or graphs that would be too large to build. Those
                that would only be slow give a `ChainWarning` that says what to set.
        """
        options = GraphOptions(
            topology=topology,
            context=context,
            order=order,
            no_prune_order=no_prune_order,
            num_extra_lm_states=num_extra_lm_states,
            smoothing=smoothing,
            max_ngrams=max_ngrams,
        )
        if min_biphone_count is not None:
            min_biphone_count = as_integer("min_biphone_count", min_biphone_count, 1)
        if (blank := as_integer("blank", blank, 0)) and topology != "ctc":
            raise ValueError(f"blank is {blank}, but only topology='ctc' has a blank")
        transcripts = as_collection(transcripts)
        column = blank if topology == "ctc" else None
        speller = estimation.new_speller(
            transcripts, lexicon, phones=phones, silence=silence, oov=oov, blank=column
        )
        return cls._of(
            *estimation.estimate(transcripts, speller, options, min_biphone_count, blank)
        )

    @classmethod
    def for_tokens(
        cls,
        tokens: Iterable[Symbol] | Mapping[Any, int],
        *,
        blank: int = 0,
        word_boundary: Symbol | None = None,
        lexicon: LexiconLike | None = None,
    ) -> GraphCompiler:
        """Make graphs for a trained CTC model's columns as they are, with no LM.

        They align and decode, and their loss is CTC's. `reestimate` adds an LM, for CTC-CRF.

        Args:
            tokens: a token for each column, the blank's included, or a {token: column} vocabulary.
            blank: the blank's column. It may be one past the last token's.
            word_boundary: the token between words, such as "|". With no lexicon it is by default
                the space or "|", if that is a token.
            lexicon: {word: its tokens}, or a file's path. Without one, a word is spelled in
                characters, or in the pieces of SentencePiece, WordPiece or byte-level BPE.

        Returns:
            The graphs, in which each pdf is the model's column of that number.

        Raises:
            ValueError: if two tokens share a column, `blank` is out of range, or `word_boundary`
                or a token of the lexicon is not among the tokens.
            TypeError: if `tokens` is neither a list nor a vocabulary.
        """
        return cls._of(recipe_for_tokens(tokens, blank, word_boundary, lexicon))

    @classmethod
    def from_kaldi(
        cls,
        folder: str | os.PathLike[str],
        lexicon: LexiconLike | None = None,
        *,
        silence: Symbol | None = None,
        oov: Symbol | None = None,
    ) -> GraphCompiler:
        """Make graphs with a Kaldi chain model's pdfs, to align with it or to go on training it.

        The denominator is the model's own, if the folder has `phone_lm.fst` or `den.fst`.
        `reestimate` gives one for new text.

        Args:
            folder: in Kaldi's layout or Vosk's, with `final.mdl` and either `HCLr.fst` or `tree`.
            lexicon: {word: pronunciations}, or a file's path. If the model's phones end in `_B`,
                `_I`, `_E` and `_S` by their place in a word, these are added. A lexicon needs the
                folder's `phones.txt`. None means the words that its `HCLr.fst` can say.
            silence: the phone that may come before, between and after words. By default the
                model's: that of `HCLr.fst` or `phones/optional_silence.txt`, or else `SIL`.
            oov: the word of the lexicon that stands in for those that it lacks.

        Returns:
            The graphs, whose pdfs are numbered as the model's outputs are.

        Raises:
            FileNotFoundError: if the folder lacks a file that is needed.
            ValueError: for a model that is neither monophone nor left-biphone, a topology that is
                not chain's, files of different models, a phone that the model lacks, or neither a
                lexicon nor `HCLr.fst`.
        """
        return cls._of(*read_model(folder, lexicon, silence, oov))

    def reestimate(
        self,
        transcripts: Transcripts,
        *,
        lexicon: LexiconLike | None = None,
        order: int | None = None,
        no_prune_order: int | None = None,
        num_extra_lm_states: int | None = None,
        smoothing: float | None = None,
        silence: Symbol | None = None,
        oov: Symbol | None = None,
        max_ngrams: int | None = None,
    ) -> GraphCompiler:
        """Estimate the phone LM again on other text, and keep the pdfs, to go on training a model.

        The arguments are those of `estimate`, and whatever is None stays as these graphs have it.
        A `lexicon` replaces the old one. An `order` other than 2 drops the old `max_ngrams`.

        Returns:
            New graphs, with the same `pdfs` as these.

        Raises:
            ValueError: for an unknown word, or a phone that these graphs lack.
        """
        given: dict[str, Any] = {
            "order": order,
            "no_prune_order": no_prune_order,
            "num_extra_lm_states": num_extra_lm_states,
            "smoothing": smoothing,
            "max_ngrams": max_ngrams,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        if order not in (None, 2):
            changes["max_ngrams"] = max_ngrams
        options = dataclasses.replace(self._recipe.options, **changes)
        speller = estimation.respell(self._speller, lexicon, silence=silence, oov=oov)
        recipe = Recipe(options, speller, self._units)
        return self._of(recipe, estimation.reestimate(as_collection(transcripts), recipe))

    @cached_property
    def denominator(self) -> DenominatorGraph:
        """The denominator graph, with `boundary="utterance"`."""
        return DenominatorGraph(self.denominator_fst, boundary="utterance")

    @cached_property
    def _denominator_fst(self) -> Fst | None:
        return self._builder.denominator()

    @property
    def denominator_fst(self) -> Fst:
        """The denominator as an FST: `den.fst`. Raises ValueError if a Kaldi model had none."""
        if (den_fst := self._denominator_fst) is None:
            raise ValueError(
                "these graphs have no denominator, as the model's folder had no phone_lm.fst or "
                "den.fst; call reestimate with the training transcripts"
            )
        return den_fst

    @property
    def num_pdfs(self) -> int:
        """The number of outputs that the network needs."""
        return self._units.num_pdfs

    @property
    def pdfs(self) -> tuple[Pdf, ...]:
        """What each output stands for."""
        return self._units.pdfs

    @property
    def phones(self) -> tuple[Symbol, ...]:
        """The phones, characters or token ids."""
        return self._speller.phones

    def supervision(
        self, transcripts: Transcripts, lengths: ArrayLike | None = None, *, unseen: str = "error"
    ) -> Supervision:
        """Make each transcript's numerator: the denominator's paths that say it, and their weights.

        Args:
            transcripts: as for `estimate`.
            lengths: (batch,), in output frames.
            unseen: what becomes of a transcript that has no path, as the phone LM has not seen
                one of its n-grams. With "backoff" those n-grams get the weights of shorter ones.
                The denominator lacks them, so such an utterance's objective can be positive.

        Returns:
            A supervision with one sequence for each transcript, in their order.

        Raises:
            ValueError: for an unknown word, or a transcript with no path if `unseen` is "error".
        """
        if unseen not in ("error", "backoff"):
            raise ValueError(f"unseen must be 'error' or 'backoff', got {unseen!r}")
        words = WordCount()

        def numerator(transcript: Transcript) -> Fst:
            slots = self._quick_speller.slots(transcript, words)
            return self._builder.numerator(slots, backoff=unseen == "backoff")

        numerators = list(map_utterances(numerator, as_collection(transcripts), "transcripts"))
        if words.is_mostly_unknown:  # a few are no news in every batch of a training run
            words.report(self._speller.lexicon or (), self._speller.oov)
        return Supervision(numerators, lengths)

    @cached_property
    def _quick_speller(self) -> QuickSpeller[Slot]:
        return QuickSpeller(self._speller, lambda slot: slot)

    def align(
        self,
        transcripts: Transcripts,
        nnet_output: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        beam: float | None = None,
        wildcard: Symbol | None = None,
        frame_shift: float | None = None,
    ) -> list[WordAlignment]:
        """Find the frames of each transcript's words and phones, and a confidence for each.

        The phone LM plays no part, and the text may be prose. Case and punctuation are folded, and
        an item that cannot be spelled takes the speech at its place.

        Args:
            transcripts: one for each sequence, as for `supervision`.
            nnet_output: (batch, frames, pdfs) logits or log-probabilities, as an array or a tensor.
            lengths: (batch,) frames of each sequence. None means all.
            beam: paths that fall this far behind the best are dropped. None means an exact search.
            wildcard: a word that stands for speech that was not transcribed, such as "*".
            frame_shift: the seconds between two frames. With it, each alignment has `times`.

        Returns:
            An alignment for each transcript. One that fails has a `status` that says why and no
            segments, and the call warns once.

        Raises:
            ValueError: for an unknown token or id, or if the outputs have another shape.
        """
        return align_transcripts(
            self._units,
            self._speller,
            transcripts,
            nnet_output,
            lengths,
            beam=beam,
            wildcard=wildcard,
            frame_shift=frame_shift,
        )

    def phone_segments(self, alignment: Alignment) -> list[list[PhoneSegment]]:
        """Turn the pdfs of best paths into phones with their frames.

        Args:
            alignment: a result of `chaincore.align` on numerators of these graphs.

        Returns:
            A list of segments for each sequence, which is empty if the sequence failed.

        Raises:
            ValueError: if the alignment has a pdf that these graphs lack.
        """
        largest = alignment.pdfs.max(initial=-1)
        if largest >= self.num_pdfs:
            raise ValueError(
                f"alignment has the pdf {largest}, but these graphs have {self.num_pdfs} pdfs"
            )
        return [
            phone_segments([self.pdfs[pdf] for pdf in row if pdf >= 0])
            for row in alignment.pdfs.tolist()
        ]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder for `load`, whole or not at all.

        Args:
            folder: a new or empty folder, or one that holds only an earlier save.

        Raises:
            FileExistsError: if the folder holds anything else.
        """
        den = self._denominator_fst
        write_folder(
            folder,
            describe(self._recipe),
            self._phone_lm,
            den,
            self._units,
            is_den_given=self._den_fst is not None,
        )

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> GraphCompiler:
        """Open a folder that `save` or `chaincore make-graphs` wrote, in any release so far.

        Args:
            folder: the folder that holds `graphs.json`.

        Returns:
            The graphs as they were saved.

        Raises:
            FileNotFoundError: if one of its files is missing.
            FormatError: if a file is damaged or was replaced, or comes from a later release.
        """
        return cls._of(*read_folder(folder))

    def __repr__(self) -> str:
        options = self._recipe.options
        lm = "no LM" if self._phone_lm is self._den_fst is None else f"order={options.order}"
        if options.max_ngrams is not None:
            lm += f", max_ngrams={options.max_ngrams}"
        return (
            f"GraphCompiler(topology={options.topology!r}, context={options.context!r}, "
            f"{lm}, {len(self.phones)} phones, {self.num_pdfs} pdfs)"
        )

    def _arguments(self) -> dict[str, Any]:
        description = describe(self._recipe)
        if self._den_fst is not None:
            description["den_fst"] = self._den_fst
        return {"description": description, "phone_lm": self._phone_lm}


# The rest is for chaincore's other packages, and is not public.


class GraphParts(NamedTuple):
    units: Units
    speller: Speller
    phone_lm: Fst | None


def parts_of(graphs: GraphCompiler) -> GraphParts:
    return GraphParts(graphs._units, graphs._speller, graphs._phone_lm)


def respelled(
    graphs: GraphCompiler,
    lexicon: LexiconLike | None,
    *,
    silence: Symbol | None = None,
    oov: Symbol | None = None,
) -> GraphCompiler:
    """The same pdfs and LM, for other words. Whatever is None stays as it is."""
    speller = estimation.respell(graphs._speller, lexicon, silence=silence, oov=oov)
    return graphs._of(graphs._recipe._replace(speller=speller), graphs._phone_lm, graphs._den_fst)


def token_model_of(graphs: GraphCompiler) -> TokenModel:
    """Raises ValueError unless the phones are token ids, or CTC's columns."""
    return TokenModel.of(graphs._recipe, graphs._phone_lm)
