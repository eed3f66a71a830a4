"""Decoder: a search graph, and the options of the search."""

from __future__ import annotations

import os
from dataclasses import replace

from numpy.typing import ArrayLike

from chaincore._arrays import Floats, as_lengths, lengths_within
from chaincore._checks import check_type
from chaincore._lexicon import LexiconLike
from chaincore._objective import Batch, warn
from chaincore._pickling import State, contents_of, with_version
from chaincore.decode._building import build_graph
from chaincore.decode._folder import read_folder, write_folder
from chaincore.decode._kaldi_graph import read_kaldi_graph
from chaincore.decode._search import NO_FINAL_STATE, Hypothesis, SearchOptions, search
from chaincore.decode._search_graph import SearchGraph
from chaincore.decode._vocabulary import Vocabulary
from chaincore.kaldi import TransitionModel, read_transition_model
from chaincore.prepare import GraphCompiler, read_lexicon

_MOST_NAMED = 20


class Decoder:
    """Finds the best sentence for a network's outputs, by Kaldi's beam search.

    Building its graph may take a minute for a large language model, so `save` it. A decoder
    pickles, and its `beam`, `max_active` and `acoustic_scale` may be changed between calls.

    Args:
        graphs: what the network was trained with. They tell its pdfs, topology and silence.
        lm: the path of a word n-gram model in the ARPA format, plain or gzipped. Its words that
            cannot be said are dropped, and a `ChainWarning` counts them. With None, any word of
            the lexicon may follow any other, and all are equally likely.
        lexicon: {word: pronunciations}, or the path of a file for `read_lexicon`. By default it
            is that of `graphs`. If they have none, the words of `lm` are spelled in characters
            or SentencePiece's pieces. With no `lm` either, any tokens may follow each other.
        beam: paths that score this much less than the best at a frame are given up.
        max_active: at most this many states are kept at a frame.
        acoustic_scale: multiplies the outputs. Below 1, the language model counts for more.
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
        beam: float = 15.0,
        max_active: int = 7000,
        acoustic_scale: float = 1.0,
        encoding: str = "utf-8",
    ) -> None:
        check_type("graphs", graphs, GraphCompiler)
        if not isinstance(lm, str | os.PathLike | None):
            raise TypeError(f"lm must be the path of an ARPA file, not {type(lm).__name__}")
        self._options = SearchOptions(beam, max_active, acoustic_scale)
        if isinstance(lexicon, str | os.PathLike):
            lexicon = read_lexicon(lexicon, encoding=encoding)
        speller = graphs._speller if lexicon is None else graphs._speller.with_lexicon(lexicon)
        # A model that was trained elsewhere may put a word boundary at the edges, as wav2vec2 does.
        vocabulary = Vocabulary(speller, boundary_at_edges=graphs._phone_lm is None)
        self._graph = build_graph(graphs._units, vocabulary, lm, encoding)

    @classmethod
    def from_kaldi(
        cls,
        transition_model: TransitionModel | str | os.PathLike[str],
        hclg: str | os.PathLike[str],
        words: str | os.PathLike[str],
        *,
        beam: float = 15.0,
        max_active: int = 7000,
        acoustic_scale: float = 1.0,
        encoding: str = "utf-8",
    ) -> Decoder:
        """Make a decoder on a graph that Kaldi made. It finds the words of `decode-faster-mapped`.

        Args:
            transition_model: the model that the graph was made for, or the path of its `.mdl`.
            hclg: the path of `HCLG.fst`, plain or gzipped.
            words: the path of `words.txt`.
            beam: as in `Decoder`.
            max_active: as in `Decoder`.
            acoustic_scale: as in `Decoder`. Chain models take 1, and Kaldi's others 0.1.
            encoding: the text encoding of `words`.

        Returns:
            A decoder for the outputs of that model.

        Raises:
            FormatError: if a file is damaged, or the three do not belong together.
        """
        options = SearchOptions(beam, max_active, acoustic_scale)
        if not isinstance(transition_model, TransitionModel):
            transition_model = read_transition_model(transition_model)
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
        """Write the graph and the options for `load`, whole or not at all.

        Args:
            folder: a new or empty folder, or one that holds only an earlier decoder.

        Raises:
            FileExistsError: if the folder holds anything else.
        """
        write_folder(folder, self._graph, self._options)

    def __call__(
        self, nnet_output: ArrayLike, lengths: ArrayLike | None = None
    ) -> list[Hypothesis]:
        """Find the best sentence for each sequence.

        A sequence that reaches no final state, or has NaN among its outputs, gets the `logprob`
        `-inf`. One `ChainWarning` names them all, and the others are decoded as usual.

        Args:
            nnet_output: (batch, frames, pdfs), an array or a tensor: the outputs that the loss
                took in training, or a CTC model's log-probabilities.
            lengths: (batch,), in output frames. By default every sequence has all the frames.

        Returns:
            A hypothesis for each sequence, in their order.

        Raises:
            ValueError: if the shapes do not fit each other or the decoder.
        """
        counts = None if lengths is None else as_lengths(lengths)
        batch = Batch(nnet_output, counts)
        counts = lengths_within(counts, "nnet_output", *batch.values.shape[:2])
        results = [self._search(rows[:n]) for rows, n in zip(batch.values, counts, strict=True)]
        warn(_describe_failures([problem for _, problem in results]))
        return [hypothesis for hypothesis, _ in results]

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

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in vars(self._options).items())
        return f"<Decoder: {self._graph.num_pdfs} pdfs, {options}>"

    def __getstate__(self) -> State:
        return with_version({"graph": self._graph.stored(), "options": vars(self._options)})

    def __setstate__(self, state: State) -> None:
        contents = contents_of(state, self)
        self._graph = SearchGraph.from_stored(**contents["graph"])
        self._options = SearchOptions(**contents["options"])

    @classmethod
    def _of(cls, graph: SearchGraph, options: SearchOptions) -> Decoder:
        decoder = cls.__new__(cls)
        decoder._graph, decoder._options = graph, options
        return decoder

    def _search(self, output: Floats) -> tuple[Hypothesis, str]:
        return search(self._graph, self._options, output)


def _describe_failures(problems: list[str]) -> str:
    failed = [f"{index} ({problem})" for index, problem in enumerate(problems) if problem]
    if not failed:
        return ""
    named = ", ".join(failed[:_MOST_NAMED]) + (", ..." if len(failed) > _MOST_NAMED else "")
    advice = "; a wider beam may help" if NO_FINAL_STATE in problems else ""
    return f"{len(failed)} of {len(problems)} sequences failed: {named}{advice}"
