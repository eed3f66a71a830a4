"""Aligns transcripts with a network's outputs."""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from chaincore._align.graph import WILDCARD, TranscriptGraph, transcript_graph
from chaincore._align.posteriors import PhonePosteriors
from chaincore._align.results import WordAlignment
from chaincore._align.segments import segments_along
from chaincore._align.wildcard import slots_with_wildcards, wildcard_scores
from chaincore._errors import ChainWarning
from chaincore._lexicon import (
    Speller,
    Symbol,
    Transcript,
    Transcripts,
    Units,
    WordCount,
    as_collection,
    as_symbol,
    map_utterances,
)
from chaincore._objective import Batch, Status, Supervision, best_paths, describe_failures


class Aligner:
    """The two steps of an alignment, which never warn. It pickles, for a command's workers."""

    def __init__(
        self, units: Units, speller: Speller, *, beam: float | None, wildcard: Symbol | None
    ) -> None:
        if wildcard is not None:
            try:
                as_symbol(wildcard)
            except (TypeError, ValueError) as error:
                raise type(error)(f"wildcard: {error}") from None
        self._units, self.speller = units, speller
        self._beam, self.wildcard = beam, wildcard
        self._posteriors = PhonePosteriors(units, speller)

    def graph(self, transcript: Transcript, count: WordCount) -> TranscriptGraph:
        """Raises ValueError for a transcript that cannot be spelled."""
        if self.wildcard is None:
            slots = self.speller.slots(transcript, count)
        else:
            slots = slots_with_wildcards(self.speller, transcript, self.wildcard, count)
        if not slots and self._units.topology == "chain":
            raise ValueError(
                "the transcript is empty, and in the chain topology every frame needs a phone: "
                "leave the utterance out, or make the graphs with `silence`"
            )
        return transcript_graph(self._units, len(self.speller.phones), slots)

    def align(
        self, graphs: Sequence[TranscriptGraph], nnet_output: ArrayLike, lengths: ArrayLike | None
    ) -> list[WordAlignment]:
        sup = Supervision([graph.fst for graph in graphs], lengths)
        batch = Batch(nnet_output, sup)
        outputs, frames = batch.values, batch.full_lengths if sup.lengths is None else sup.lengths
        self._check_shape(outputs.shape, len(graphs))
        has_wildcard = any(WILDCARD in graph.labels for graph in graphs)
        extra = wildcard_scores(outputs, frames, self._units.blank) if has_wildcard else None
        paths = best_paths(sup, outputs, beam=self._beam, extra_column=extra)

        alignments = []
        for b, graph in enumerate(graphs):
            status = Status(paths.status[b])
            length = frames[b] if status == Status.OK else 0
            states = graph.fst.arcs["dst"][paths.arcs[b, :length]]
            words, phones = segments_along(
                graph, states, outputs[b], self.speller.phones, self._posteriors
            )
            logprob = float(paths.logprob[b])
            alignments.append(
                WordAlignment(words=words, phones=phones, logprob=logprob, status=status)
            )
        return alignments

    def _check_shape(self, shape: tuple[int, ...], num_transcripts: int) -> None:
        sequences, _, columns = shape
        if sequences != num_transcripts:
            raise ValueError(
                f"nnet_output has {sequences} sequences, but transcripts has {num_transcripts}"
            )
        if columns != self._units.num_pdfs:
            raise ValueError(
                f"the outputs have {columns} columns, but the graphs {self._units.num_pdfs} pdfs"
            )


def align_transcripts(
    units: Units,
    speller: Speller,
    transcripts: Transcripts,
    nnet_output: ArrayLike,
    lengths: ArrayLike | None,
    *,
    beam: float | None,
    wildcard: Symbol | None,
) -> list[WordAlignment]:
    """As `GraphCompiler.align`, at whose caller a warning points."""
    aligner, count = Aligner(units, speller, beam=beam, wildcard=wildcard), WordCount()
    graph_of = partial(aligner.graph, count=count)
    graphs = list(map_utterances(graph_of, as_collection(transcripts), "transcripts"))
    if count.is_mostly_unknown:
        count.report(speller.lexicon or (), speller.oov, stacklevel=4)
    alignments = aligner.align(graphs, nnet_output, lengths)
    if failures := describe_failures(np.array([each.status for each in alignments], np.int32)):
        warnings.warn(failures, ChainWarning, stacklevel=3)
    return alignments
