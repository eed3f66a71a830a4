"""The core's beam search: its options, and its results."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from chaincore import _core
from chaincore._arrays import INT32_MAX, Floats, Ints
from chaincore._checks import as_integer
from chaincore._decoder.hot_words import HotWords
from chaincore._decoder.search_graph import SearchGraph
from chaincore._lexicon import Symbol
from chaincore._objective import cpu_execution
from chaincore._pickling import State, contents_of, with_version
from chaincore.prepare import Segment

MOST_SENTENCES = 1000
_LARGEST_WEIGHT = 1e6


class _ScoredWords(NamedTuple):
    words: list[Symbol]
    logprob: float


class Hypothesis(_ScoredWords):
    """A sentence for one utterance. It unpacks, and compares, as `(words, logprob)`.

    Attributes:
        words: the words in order, as the lexicon or the language model has them.
        logprob: its best path's score in natural logs: the outputs times `acoustic_scale`, plus
            the log-probabilities of its words, pronunciations and transitions, less the word
            penalties, plus what hot words earn. It is `-inf` if the search reached no final
            state; `words` are then those of the best unfinished path.
        segments: each word's frames and confidence, as `GraphCompiler.align` gives them.
    """

    segments: Sequence[Segment] = ()

    def __new__(
        cls, words: list[Symbol], logprob: float, segments: Iterable[Segment] = ()
    ) -> Hypothesis:
        hypothesis = super().__new__(cls, words, logprob)
        hypothesis.segments = list(segments)
        return hypothesis

    def __getstate__(self) -> State:
        return with_version(vars(self))

    def __setstate__(self, state: State) -> None:
        vars(self).update(contents_of(state, self))


@dataclass(frozen=True)
class SearchOptions:
    """The defaults suit outputs that are log-likelihoods, as a chain model's are."""

    beam: float = 15.0
    max_active: int = 7000
    acoustic_scale: float = 1.0
    word_penalty: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.beam, Real) and float(self.beam) > 0):
            raise ValueError(f"beam must be a number above 0, not {self.beam!r}")
        if not (isinstance(scale := self.acoustic_scale, Real) and 0 < float(scale) < math.inf):
            raise ValueError(f"acoustic_scale must be a finite number above 0, not {scale!r}")
        penalty = self.word_penalty
        if not (isinstance(penalty, Real) and abs(float(penalty)) <= _LARGEST_WEIGHT):
            raise ValueError(f"word_penalty must be a number from -1e6 to 1e6, not {penalty!r}")
        vars(self).update(  # plain numbers, which JSON can hold
            beam=float(self.beam),
            max_active=as_integer("max_active", self.max_active, least=2),
            acoustic_scale=float(scale),
            word_penalty=float(penalty),
        )


def find_sentences(
    graph: SearchGraph,
    options: SearchOptions,
    outputs: Floats,
    lengths: Ints,
    hot_words: HotWords,
    n: int,
    num_threads: int | None,
) -> list[list[Hypothesis]]:
    """For each sequence its n best sentences, or none if its outputs have NaN or +inf."""
    if as_integer("n", n, least=1) > MOST_SENTENCES:
        raise ValueError(f"n is {n}, which is past the limit of {MOST_SENTENCES} sentences")
    settings = _core.SearchOptions(
        options.beam,
        min(options.max_active, INT32_MAX),
        options.acoustic_scale,
        options.word_penalty,
        n,
    )
    scale, found = options.acoustic_scale, dict[int, Any]()
    pays = [hot_words.pay(y[:length], scale) for y, length in zip(outputs, lengths, strict=True)]
    with cpu_execution(num_threads, None) as execution:
        for pay in set(pays):
            rows = np.flatnonzero(np.equal(pays, pay))
            own = outputs if len(rows) == len(outputs) else outputs[rows]
            hot = hot_words.compiled(pay, options.beam)
            lists = graph.compiled.search(own, lengths[rows], settings, hot, execution)
            found.update(zip(rows.tolist(), lists, strict=True))
    return [_distinct(_hypothesis(graph, *each) for each in found[b]) for b in sorted(found)]


def describe_probabilities(outputs: Floats, lengths: Ints) -> str:
    """A softmax's outputs would be searched like any others, and give worse words."""
    first = outputs[lengths > 0, :1]
    is_positive = (first >= 0).all() and np.count_nonzero(first) > len(first)  # float16 has zeros
    if is_positive and (abs(first.sum(axis=2) - 1) < 1e-3).all():
        return "the outputs look like probabilities, where their logarithms are expected"
    return ""


def _hypothesis(
    graph: SearchGraph, said: list[tuple[int, bytes, int, int, float]], logprob: float
) -> Hypothesis:
    segments = []
    for number, text, start, end, confidence in said:
        if (word := graph.words[number]) is None:
            word = graph.spelling.word_of(text) if graph.spelling else ""
        segments.append(Segment(word, start, end, confidence))
    if graph.joins_pieces:
        segments = list(_joined(segments))
    return Hypothesis([segment.label for segment in segments], logprob, segments)


def _joined(pieces: list[Segment]) -> Iterator[Segment]:
    """The words between the spaces of the pieces. Each is as sure as its least sure piece."""
    owners = [piece for piece in pieces for _ in str(piece.label)]
    for word in re.finditer(r"\S+", "".join(str(piece.label) for piece in pieces)):
        own = owners[word.start() : word.end()]
        yield Segment(word[0], own[0].start, own[-1].end, min(each.confidence for each in own))


def _distinct(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Different spellings may come to the same text, as broken characters do."""
    best: dict[tuple[Symbol, ...], Hypothesis] = {}
    for hypothesis in hypotheses:
        best.setdefault(tuple(hypothesis.words), hypothesis)
    return list(best.values())
