"""Decoder: a search graph, and the options of the search."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from chaincore._arrays import as_lengths, lengths_within
from chaincore._checks import check_type
from chaincore._decoder.arpa import read_arpa
from chaincore._decoder.folder import read_folder, write_folder
from chaincore._decoder.hot_words import HotWords, Phrase
from chaincore._decoder.kaldi_graph import read_kaldi_graph
from chaincore._decoder.lexicon_graph import lexicon_graph
from chaincore._decoder.search import (
    Hypothesis,
    SearchOptions,
    describe_probabilities,
    find_sentences,
)
from chaincore._decoder.search_graph import SearchGraph
from chaincore._decoder.spelling_graph import spelling_graph
from chaincore._graphs import parts_of
from chaincore._lexicon import LexiconLike, Symbol, as_symbols
from chaincore._objective import Batch, warn
from chaincore._pickling import State, contents_of, with_version
from chaincore.kaldi import TransitionModel
from chaincore.prepare import GraphCompiler, read_lexicon

_MOST_NAMED = 20
# A model that was trained with CTC's own loss has learnt some of the language, so that of a
# language model must count for less beside it.
_FOR_POSTERIORS = SearchOptions(beam=32, max_active=1000, acoustic_scale=3, word_penalty=-1)


class Decoder:
    """Finds the best sentences for a network's outputs, by a beam search.

    The language model is applied during the search. A decoder pickles, and its `beam`,
    `max_active`, `acoustic_scale` and `word_penalty` may be changed between calls. Those left at
    None take the defaults that suit the graphs.

    Args:
        graphs: what the network was trained with. They tell its pdfs, topology and silence.
        lm: the path of a word n-gram model in the ARPA format, plain or gzipped. Its words that
            cannot be said are dropped, and a `ChainWarning` counts them. Words that it lacks can
            still be said, at a cost. With None, all words are equally likely.
        lexicon: {word: pronunciations}, or the path of a file for `read_lexicon`. By default it
            is that of `graphs`. If they have none, their tokens may spell any word.
        words: if given, no other words can be said.
        beam: paths that score this much less than the best at a frame are given up.
        max_active: at most this many states are kept at a frame.
        acoustic_scale: multiplies the outputs. The lower, the more the language model counts.
        word_penalty: is taken off the score for each word. Below 0, it favours more words.
        encoding: the text encoding of the files `lm` and `lexicon`.

    Raises:
        FormatError: if a file is damaged or cut short.
        ValueError: if no word can be said, or the lexicon has a phone that `graphs` lack.
    """

    def __init__(
        self,
        graphs: GraphCompiler,
        lm: str | os.PathLike[str] | None = None,
        *,
        lexicon: LexiconLike | None = None,
        words: Iterable[Symbol] | None = None,
        beam: float | None = None,
        max_active: int | None = None,
        acoustic_scale: float | None = None,
        word_penalty: float | None = None,
        encoding: str = "utf-8",
    ) -> None:
        check_type("graphs", graphs, GraphCompiler)
        if not isinstance(lm, str | os.PathLike | None):
            raise TypeError(f"lm must be the path of an ARPA file, not {type(lm).__name__}")
        units, speller, phone_lm = parts_of(graphs)
        is_plain_ctc = units.topology == "ctc" and phone_lm is None
        given: dict[str, Any] = {
            "beam": beam,
            "max_active": max_active,
            "acoustic_scale": acoustic_scale,
            "word_penalty": word_penalty,
        }
        self._options = replace(
            _FOR_POSTERIORS if is_plain_ctc and lm is not None else SearchOptions(),
            **{name: value for name, value in given.items() if value is not None},
        )
        if isinstance(lexicon, str | os.PathLike):
            lexicon = read_lexicon(lexicon, encoding=encoding)
        if lexicon is not None:
            speller = speller.with_lexicon(lexicon)
        listed = None if words is None else list(dict.fromkeys(as_symbols(words)))
        model = None if lm is None else read_arpa(lm, encoding)
        if speller.lexicon is None:
            self._graph = spelling_graph(units, speller, model, listed)
        else:
            self._graph = lexicon_graph(
                units, speller, model, listed, has_loose_boundary=is_plain_ctc
            )

    @classmethod
    def from_kaldi(
        cls,
        transition_model: TransitionModel | str | os.PathLike[str],
        hclg: str | os.PathLike[str],
        words: str | os.PathLike[str] | None = None,
        *,
        beam: float = 15.0,
        max_active: int = 7000,
        acoustic_scale: float = 1.0,
        word_penalty: float = 0.0,
        encoding: str = "utf-8",
    ) -> Decoder:
        """Make a decoder on a graph that Kaldi made. It finds the words of `decode-faster-mapped`.

        Args:
            transition_model: the model that the graph was made for, or the path of its `.mdl`.
                With the path, and `word_boundary.int` in its folders, words' times are exact.
            hclg: the path of `HCLG.fst`, plain or gzipped.
            words: the path of `words.txt`. As in Vosk, a table inside `hclg` comes first.
            beam: as in `Decoder`.
            max_active: as in `Decoder`.
            acoustic_scale: as in `Decoder`. Chain models take 1, and Kaldi's others 0.1.
            word_penalty: as in `Decoder`.
            encoding: the text encoding of `words`.

        Returns:
            A decoder for the outputs of that model.

        Raises:
            FormatError: if a file is damaged, or the three do not belong together.
        """
        options = SearchOptions(beam, max_active, acoustic_scale, word_penalty)
        return cls._of(read_kaldi_graph(transition_model, hclg, words, encoding), options)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Decoder:
        """Open a folder that `save` or `chaincore decode --save-decoder` wrote.

        Args:
            folder: the folder that holds `decoder.json`.

        Returns:
            The decoder, with the search options that it was saved with.

        Raises:
            FileNotFoundError: if one of its files is missing.
            FormatError: if a file is damaged or was replaced, or comes from a later release.
        """
        return cls._of(*read_folder(folder))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the words, the language model and the options for `load`, whole or not at all.

        Args:
            folder: a new or empty folder, or one that holds only an earlier decoder.

        Raises:
            FileExistsError: if the folder holds anything else.
        """
        write_folder(folder, self._graph, self._options)

    def __call__(
        self,
        nnet_output: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        hotwords: Iterable[Phrase] | None = None,
        num_threads: int | None = None,
    ) -> list[Hypothesis]:
        """Find the best sentence for each sequence.

        A sequence that reaches no final state, or has NaN among its outputs, gets the `logprob`
        `-inf`. One `ChainWarning` names them all, and the others are decoded as usual.

        Args:
            nnet_output: (batch, frames, pdfs), an array or a tensor: the outputs that the loss
                took in training, or a CTC model's log-probabilities.
            lengths: (batch,), in output frames. By default every sequence has all the frames.
            hotwords: words or phrases to favour in every sequence. The warning names any that
                cannot be said.
            num_threads: how many sequences are searched at once. By default, one a core.

        Returns:
            A hypothesis for each sequence, in their order.

        Raises:
            ValueError: if the shapes do not fit each other or the decoder.
        """
        found, problems = self._search(nnet_output, lengths, hotwords, 1, num_threads)
        warn(*problems)
        return [best for (best,) in found]

    def nbest(
        self,
        nnet_output: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        n: int = 10,
        hotwords: Iterable[Phrase] | None = None,
        num_threads: int | None = None,
    ) -> list[list[Hypothesis]]:
        """Find the best few sentences for each sequence.

        Args:
            nnet_output: as in a call.
            lengths: as in a call.
            n: how many sentences, 1,000 at most. There are fewer if the beam leaves no more.
            hotwords: as in a call.
            num_threads: as in a call.

        Returns:
            For each sequence, hypotheses with distinct words, the best first. A sequence that
            fails has just the one that a call gives it.

        Raises:
            ValueError: if the shapes do not fit each other or the decoder.
        """
        found, problems = self._search(nnet_output, lengths, hotwords, n, num_threads)
        warn(*problems)
        return found

    @property
    def beam(self) -> float:
        """How far a path may fall behind the best one. It may be set."""
        return self._options.beam

    @beam.setter
    def beam(self, value: float) -> None:
        self._options = replace(self._options, beam=value)

    @property
    def max_active(self) -> int:
        """How many states are kept at a frame, at most. It may be set."""
        return self._options.max_active

    @max_active.setter
    def max_active(self, value: int) -> None:
        self._options = replace(self._options, max_active=value)

    @property
    def acoustic_scale(self) -> float:
        """What the outputs are multiplied by. It may be set."""
        return self._options.acoustic_scale

    @acoustic_scale.setter
    def acoustic_scale(self, value: float) -> None:
        self._options = replace(self._options, acoustic_scale=value)

    @property
    def word_penalty(self) -> float:
        """What each word takes off the score. It may be set."""
        return self._options.word_penalty

    @word_penalty.setter
    def word_penalty(self, value: float) -> None:
        self._options = replace(self._options, word_penalty=value)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in vars(self._options).items())
        return f"<Decoder: {self._graph.num_pdfs} pdfs, {options}>"

    def __getstate__(self) -> State:
        return with_version({"stored": self._graph.stored(), "options": vars(self._options)})

    def __setstate__(self, state: State) -> None:
        contents = contents_of(state, self)
        if "graph" in contents:
            self._graph = SearchGraph.from_version_1(**contents["graph"])
        else:
            self._graph = SearchGraph.from_stored(*contents["stored"])
        self._options = SearchOptions(**contents["options"])

    @classmethod
    def _of(cls, graph: SearchGraph, options: SearchOptions) -> Decoder:
        decoder = cls.__new__(cls)
        decoder._graph, decoder._options = graph, options
        return decoder

    def _search(
        self,
        nnet_output: ArrayLike,
        lengths: ArrayLike | None,
        hotwords: Iterable[Phrase] | None,
        n: int,
        num_threads: int | None,
    ) -> tuple[list[list[Hypothesis]], list[str]]:
        counts = None if lengths is None else as_lengths(lengths)
        outputs = Batch(nnet_output, counts).values
        counts = lengths_within(counts, "nnet_output", *outputs.shape[:2])
        hot_words = HotWords(self._graph, hotwords)
        found = find_sentences(
            self._graph, self._options, outputs, counts, hot_words, n, num_threads
        )
        problems = [
            describe_probabilities(outputs, counts),
            hot_words.problem,
            _describe_failures(found),
        ]
        return [each or [Hypothesis([], -math.inf)] for each in found], problems


def graph_of(decoder: Decoder) -> SearchGraph:
    return decoder._graph


def options_of(decoder: Decoder) -> SearchOptions:
    return decoder._options


def _describe_failures(found: list[list[Hypothesis]]) -> str:
    failed = {b: bool(each) for b, each in enumerate(found) if not each or each[0][1] == -math.inf}
    if not failed:
        return ""
    causes = {True: "reached no final state", False: "has NaN or infinity in its outputs"}
    named = [f"{b} ({causes[was_searched]})" for b, was_searched in failed.items()][:_MOST_NAMED]
    rest = ", ..." * (len(failed) > _MOST_NAMED)
    advice = "; a wider beam may help" * any(failed.values())
    return f"{len(failed)} of {len(found)} sequences failed: {', '.join(named)}{rest}{advice}"
