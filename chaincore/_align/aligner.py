"""Aligns transcripts with a network's outputs."""

import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chaincore._align.doubt import least_confidence
from chaincore._align.graph import NO_PHONE, DetourCosts, TranscriptGraph, transcript_graph
from chaincore._align.mismatches import detour_costs, mended, mismatches_along, section_starts
from chaincore._align.posteriors import PhonePosteriors
from chaincore._align.results import WordAlignment
from chaincore._align.segments import segments_along
from chaincore._align.times import word_times
from chaincore._align.wildcard import wildcard_scores
from chaincore._arrays import Floats, Ints
from chaincore._errors import ChainWarning
from chaincore._lexicon import (
    WILDCARD,
    ProseReader,
    Reading,
    Speller,
    Symbol,
    Transcript,
    Transcripts,
    Units,
    WordCount,
    as_collection,
    is_punctuation,
    map_utterances,
)
from chaincore._objective import Batch, Status, Supervision, best_paths, describe_failures


class _Path(NamedTuple):
    status: Status
    logprob: float
    states: Ints  # (frames,); empty after a failure
    outputs: Floats  # (frames, pdfs)


class Aligner:
    """The steps of an alignment, which never warn. It pickles, for a command's workers."""

    def __init__(
        self, units: Units, speller: Speller, *, beam: float | None, wildcard: Symbol | None
    ) -> None:
        self._units, self.speller, self._beam = units, speller, beam
        self._reader = reader = ProseReader(speller, wildcard)
        separators = list(filter(None, (reader.silence, reader.boundary)))
        signs: list[int] = []
        if units.blank is not None and speller.lexicon is None:
            pieces = list(enumerate(speller.tokens.pieces, 1))
            separators += [label for label, piece in pieces if not piece.text]
            signs = [label for label, piece in pieces if piece.text and _is_sign(piece.text)]
        self._posteriors = PhonePosteriors(units, len(speller.phones), separators, signs)

    def graph(
        self, transcript: Transcript, count: WordCount, *, tokens: bool = False
    ) -> TranscriptGraph:
        """Raises ValueError for a transcript of tokens of which one is unknown."""
        words = self._reader.read(transcript, count, tokens=tokens)
        if not words and self._units.blank is None and self._reader.silence is None:
            raise ValueError(
                "the transcript is empty, and in the chain topology every frame needs a phone: "
                "leave the utterance out, or make the graphs with `silence`"
            )
        return self._graph_of(words)

    def align(
        self,
        graphs: Sequence[TranscriptGraph],
        nnet_output: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        frame_shift: float | None = None,
    ) -> list[WordAlignment]:
        alignments = []
        for graph, path in zip(graphs, self._search(graphs, nnet_output, lengths), strict=True):
            states, outputs = path.states, path.outputs
            words, phones = segments_along(
                graph, states, outputs, self.speller.phones, self._posteriors
            )
            wild = np.unique(graph.word_indices[states[graph.labels[states] == WILDCARD]]).tolist()
            times = None
            if frame_shift:
                times = word_times(words, outputs, frame_shift, self._units.blank, wild)
            alignments.append(
                WordAlignment(
                    words=words,
                    phones=phones,
                    logprob=path.logprob,
                    status=path.status,
                    unspelled=tuple(place for place in wild if not graph.words[place].is_wildcard),
                    times=times,
                )
            )
        return alignments

    def without_mismatches(
        self, graph: TranscriptGraph, outputs: Floats
    ) -> tuple[TranscriptGraph, dict[int, str]]:
        """The graph of what was said in the (frames, pdfs) outputs, and the text that was not."""
        (forced,) = self.align([graph], outputs[None])
        costs, mismatches = detour_costs(outputs, self._units.blank), []
        edges = [*section_starts(forced.words), (len(graph.words), len(outputs))]
        for (first, start), (stop, end) in pairwise(edges):
            lenient = self._graph_of(graph.words[first:stop], costs)
            (path,) = self._search([lenient], outputs[None, start:end], None)
            if path.status == Status.OK:
                pauses = np.full_like(path.states, NO_PHONE)
                _, is_pause = self._posteriors.along(path.outputs, pauses)
                mismatches += mismatches_along(lenient, path.states, ~is_pause, first)
        words, unsaid = mended(graph.words, mismatches)
        return self._graph_of(words) if mismatches else graph, unsaid

    def least_confidence(self, confidences: Sequence[float], outputs: Floats) -> float:
        return least_confidence(confidences, outputs, self._units.blank)

    def plain_words(self, graph: TranscriptGraph, alignment: WordAlignment) -> list[str]:
        """Each word as the lexicon has it, or as its tokens spell it, which the loss will take."""
        labels = {phone: label for label, phone in enumerate(self.speller.phones, 1)}
        starts, tokens = [phone.start for phone in alignment.phones], self.speller.tokens
        texts = []
        for word, (_, start, end, _) in zip(graph.words, alignment.words, strict=True):
            if word.entry is not None or self.speller.lexicon is not None:
                texts.append(str(word.label if word.entry is None else word.entry))
            elif tokens.spellings(str(word.label)):
                texts.append(str(word.label))
            else:
                own = alignment.phones[bisect_left(starts, start) : bisect_left(starts, end)]
                parts = tokens.words(labels[phone.label] for phone in own)
                texts.append((" " * tokens.parts_words).join(part.text for part in parts))
        return texts

    def _graph_of(
        self, words: Sequence[Reading], detours: DetourCosts | None = None
    ) -> TranscriptGraph:
        return transcript_graph(self._units, len(self.speller.phones), words, self._reader, detours)

    def _search(
        self, graphs: Sequence[TranscriptGraph], nnet_output: ArrayLike, lengths: ArrayLike | None
    ) -> Iterator[_Path]:
        sup = Supervision([graph.fst for graph in graphs], lengths)
        batch = Batch(nnet_output, sup)
        outputs, frames = batch.values, batch.full_lengths if sup.lengths is None else sup.lengths
        sequences, _, columns = outputs.shape
        if sequences != len(graphs):
            raise ValueError(
                f"nnet_output has {sequences} sequences, but transcripts has {len(graphs)}"
            )
        if columns != self._units.num_pdfs:
            raise ValueError(
                f"the outputs have {columns} columns, but the graphs {self._units.num_pdfs} pdfs"
            )
        has_wildcard = any(graph.labels.min() < NO_PHONE for graph in graphs)
        extra = wildcard_scores(outputs, frames, self._units.blank) if has_wildcard else None
        paths = best_paths(sup, outputs, beam=self._beam, extra_column=extra)
        for b, graph in enumerate(graphs):
            status = Status(paths.status[b])
            length = frames[b] if status == Status.OK else 0
            states = graph.fst.arcs["dst"][paths.arcs[b, :length]]
            yield _Path(status, float(paths.logprob[b]), states, outputs[b, :length])


def _is_sign(text: bytes) -> bool:
    return all(c != "'" and is_punctuation(c) for c in text.decode(errors="replace"))


def align_transcripts(
    units: Units,
    speller: Speller,
    transcripts: Transcripts,
    nnet_output: ArrayLike,
    lengths: ArrayLike | None,
    *,
    beam: float | None,
    wildcard: Symbol | None,
    frame_shift: float | None,
) -> list[WordAlignment]:
    """As `GraphCompiler.align`, at whose caller a warning points."""
    if frame_shift is not None and not 0.001 <= frame_shift <= 1:
        raise ValueError(f"frame_shift must be seconds from 0.001 to 1, got {frame_shift!r}")
    aligner, count = Aligner(units, speller, beam=beam, wildcard=wildcard), WordCount()
    graph_of = partial(aligner.graph, count=count)
    graphs = list(map_utterances(graph_of, as_collection(transcripts), "transcripts"))
    alignments = aligner.align(graphs, nnet_output, lengths, frame_shift=frame_shift)
    if count.is_mostly_unknown:
        count.report(speller.lexicon or (), speller.oov, stacklevel=4)
    if failures := describe_failures(np.array([each.status for each in alignments], np.int32)):
        warnings.warn(failures, ChainWarning, stacklevel=3)
    return alignments
