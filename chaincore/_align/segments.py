"""From a path through a transcript's graph to its words and phones, with their confidences."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from chaincore._align.graph import NO_PHONE, NO_WORD, TranscriptGraph
from chaincore._align.posteriors import PhonePosteriors
from chaincore._align.results import Segment
from chaincore._arrays import Floats, Ints
from chaincore._lexicon import WILDCARD, Symbol

_Frames = NDArray[np.intp]
_Doubles = NDArray[np.float64]


def segments_along(
    graph: TranscriptGraph,
    states: Ints,
    outputs: Floats,
    phones: Sequence[Symbol],
    posteriors: PhonePosteriors,
) -> tuple[list[Segment], list[Segment]]:
    """The words and the phones, given the (frames,) states and the (frames, pdfs) outputs."""
    if len(states) == 0:
        return [], []
    labels, word_indices = graph.labels[states], graph.word_indices[states]
    in_word = word_indices != NO_WORD
    log_posteriors, is_best = posteriors.along(outputs, np.where(in_word, labels, NO_PHONE))

    # Each run of one state is one phone.
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    ends = np.append(starts[1:], len(states))
    means = np.add.reduceat(log_posteriors, starts) / (ends - starts)
    is_phone = labels[starts] > NO_PHONE
    names = [phones[label - 1] for label in labels[starts[is_phone]].tolist()]
    phone_segments = _segments(names, starts[is_phone], ends[is_phone], means[is_phone])
    if not graph.words:
        return [], phone_segments

    spoken, order = np.flatnonzero(in_word), np.arange(len(graph.words))
    starts = spoken[word_indices[spoken].searchsorted(order)]
    ends = spoken[word_indices[spoken].searchsorted(order, side="right") - 1] + 1
    borders = _borders(starts, ends, np.flatnonzero(~in_word & (labels != NO_PHONE)))
    counted = in_word | ~is_best  # a pause counts only where the model hears a phone in it
    totals = np.add.reduceat(np.where(counted, log_posteriors, 0), borders)
    means = totals / np.add.reduceat(counted, borders)
    means[word_indices[labels == WILDCARD]] = 0
    return _segments((word.label for word in graph.words), starts, ends, means), phone_segments


def _borders(starts: _Frames, ends: _Frames, separators: _Frames) -> _Frames:
    """The first frame that each word answers for.

    Two words share the gap between them at the middle of its separator, which is a silence or a
    word boundary. A gap without one is shared at its own middle.
    """
    first, stop = separators.searchsorted(ends[:-1]), separators.searchsorted(starts[1:])
    middles = (ends[:-1] + starts[1:]) // 2
    has_separator = first < stop
    middles[has_separator] = separators[(first + stop)[has_separator] // 2]
    return np.append(0, middles)


def _segments(
    labels: Iterable[Symbol], starts: _Frames, ends: _Frames, mean_log_posteriors: _Doubles
) -> list[Segment]:
    with np.errstate(under="ignore"):
        confidences = np.exp(mean_log_posteriors)
    return list(map(Segment, labels, starts.tolist(), ends.tolist(), confidences.tolist()))
