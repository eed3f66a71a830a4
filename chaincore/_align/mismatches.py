"""Finds the passages that the text has and the audio lacks, and the other way round.

A forced alignment must place every word and explain every frame, so such a passage drags its
neighbours along. Here a path may instead leave the text in any gap, hear whatever is said as a
wildcard does, and come back at the same gap or a later one. With CTC that pays for one word that
the text lacks. To skip a word of the text costs about as much as a badly misheard one.

That search can rule out few states, so it runs on short sections, between places where the forced
alignment is beyond doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from chaincore._align.graph import DETOUR, DetourCosts, TranscriptGraph
from chaincore._align.results import Segment
from chaincore._align.wildcard import usual_lead
from chaincore._arrays import Floats, Ints
from chaincore._lexicon import Reading

# In units of the best output's usual lead, which is what a plainly wrong frame of CTC loses. A
# chain model's wrong frames lose less, since many of its pdfs sound alike.
_CTC_COSTS, _CHAIN_COSTS = DetourCosts(0.6, 2.0), DetourCosts(2.0, 0.5)
_FEWEST_SPOKEN_FRAMES = 2
# A section ends amid this many words that all have half the confidence of the model's better ones.
_SURE_WORDS, _BETTER_PERCENT = 10, 90
_SECTION_WORDS = 100  # at least


class Mismatch(NamedTuple):
    """The words `first` to `stop - 1`, perhaps none, were not said."""

    first: int
    stop: int
    has_speech: bool  # whether something else was


def detour_costs(outputs: Floats, blank: int | None) -> DetourCosts:
    lead, (leaving, skipping) = usual_lead(outputs), _CHAIN_COSTS if blank is None else _CTC_COSTS
    return DetourCosts(leaving * lead, skipping * lead)


def section_starts(words: Sequence[Segment]) -> list[tuple[int, int]]:
    """The (word, frame) at which each section begins, given a forced alignment."""
    starts = [(0, 0)]
    if len(words) > 2 * _SECTION_WORDS:
        confidences = np.array([word.confidence for word in words])
        is_sure = confidences > np.percentile(confidences, _BETTER_PERCENT) / 2
        runs = sliding_window_view(is_sure, _SURE_WORDS).all(axis=1)
        for place in (np.flatnonzero(runs) + _SURE_WORDS // 2).tolist():
            if place - starts[-1][0] >= _SECTION_WORDS:
                starts.append((place, words[place].start))
    return starts


def mismatches_along(
    graph: TranscriptGraph, states: Ints, is_speech: NDArray[np.bool_], first_word: int
) -> list[Mismatch]:
    """For a path's (frames,) states, and the frames on which the model hears no pause."""
    is_detour = graph.labels == DETOUR
    gaps = np.cumsum(is_detour)[states] - 1 + first_word  # each gap has one such state
    edges = np.flatnonzero(np.diff(is_detour[states], prepend=False, append=False))
    found: list[Mismatch] = []
    for start, end in edges.reshape(-1, 2):
        first, stop = int(gaps[start]), int(gaps[end - 1])
        has_speech = first == stop or is_speech[start:end].sum() >= _FEWEST_SPOKEN_FRAMES
        found.append(Mismatch(first, stop, bool(has_speech)))
    return found


def mended(
    words: Sequence[Reading], mismatches: Sequence[Mismatch]
) -> tuple[list[Reading], dict[int, str]]:
    """The words that were said, with a wildcard for all other speech.

    Also gives the text that was left out, by the place of the word that now follows it.
    """
    said: list[Reading] = []
    unsaid, done = {}, 0
    for first, stop, has_speech in mismatches:
        said += words[done:first]
        if first < stop:
            unsaid[len(said)] = " ".join(str(word.label) for word in words[first:stop])
        if has_speech:
            said.append(Reading.wildcard("*"))
        done = stop
    return [*said, *words[done:]], unsaid
