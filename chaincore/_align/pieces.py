"""Cuts an aligned recording in its pauses, into pieces that are fit for training.

Gap i lies before word i. A phrase is the words from one pause to the next, and is kept or left out
as a whole.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

import numpy as np

_SHORTEST_PAUSE = 0.05  # seconds between two words' times, for a cut
_LONGEST_PAUSE = 1.5  # within a piece
_MARGIN = 0.35  # of a pause, that a piece keeps at either end
# Beside a mismatch, a few words may fit by chance, as may any below a share of the median word.
_CHANCE_WORDS, _CHANCE_SHARE = 2, 0.5

NOT_WRITTEN = "not in the text"
NOT_SPELLED = "cannot be spelled"
_NOT_SAID = "not in the audio"
_DOUBTED = "a doubted word"
_BESIDE = "beside a mismatch"
_TOO_LONG = "too long with no pause"


class SaidWord(NamedTuple):
    text: str
    start: float
    end: float
    confidence: float
    fault: str = ""  # why no piece may hold it, whatever its confidence


class Stretch(NamedTuple):
    """A piece, or what is left out between two."""

    start: float
    end: float
    text: str
    fault: str = ""  # empty for a piece


def cut_pieces(
    words: Sequence[SaidWord],
    unsaid: Mapping[int, str],
    extent: tuple[float, float],
    *,
    max_seconds: float,
    min_confidence: float,
) -> list[Stretch]:
    """All the stretches, in order. `unsaid` has the text that the audio lacks, by its gap."""
    gaps = _Gaps(words, extent)
    inner = (gap for gap in range(1, len(words)) if gaps.seconds[gap] >= _SHORTEST_PAUSE)
    phrases = list(pairwise([0, *inner, len(words)] if words else []))
    faults = [
        fault or (_TOO_LONG if gaps.opens[stop] - gaps.closes[first] > max_seconds else "")
        for fault, (first, stop) in zip(
            _faults(words, phrases, unsaid, min_confidence), phrases, strict=True
        )
    ]
    stretches = [Stretch(gaps.ends[g], gaps.ends[g], text, _NOT_SAID) for g, text in unsaid.items()]
    for fault, group in groupby(zip(faults, phrases, strict=True), itemgetter(0)):
        run = [phrase for _, phrase in group]
        pauses = [run[0][0], *(stop for _, stop in run)]
        cuts = [pauses[0], pauses[-1]] if fault else gaps.cuts(pauses, unsaid, max_seconds)
        for first, stop in pairwise(cuts):
            start, end = gaps.span(first, stop, np.inf if fault else max_seconds)
            stretches.append(
                Stretch(start, end, " ".join(w.text for w in words[first:stop]), fault)
            )
    return sorted(stretches)


class _Gaps:
    """The times at which each gap opens and closes, and at which a piece ends or starts in it."""

    def __init__(self, words: Sequence[SaidWord], extent: tuple[float, float]) -> None:
        self.opens = np.array([extent[0], *(word.end for word in words)])
        self.closes = np.array([*(word.start for word in words), extent[1]])
        self.seconds = self.closes - self.opens
        room = self.seconds.copy()
        room[1:-1] /= 2  # two pieces share it
        self.starts = self.closes - np.minimum(room, _MARGIN)
        self.ends = self.opens + np.minimum(room, _MARGIN)

    def span(self, first: int, stop: int, max_seconds: float) -> tuple[float, float]:
        """The times of the words `first` to `stop - 1`, whose margins give way to the limit."""
        start, end = self.closes[first], self.opens[stop]
        before, after = start - self.starts[first], self.ends[stop] - end
        share = min((max_seconds - (end - start)) / (before + after), 1) if before + after else 0
        return float(start - share * before), float(end + share * after)

    def cuts(
        self, pauses: list[int], unsaid: Mapping[int, str], max_seconds: float
    ) -> Iterator[int]:
        """Each piece ends at the longest pause in the second half of what it has room for."""
        first = 0
        while first < len(pauses) - 1:
            yield pauses[first]
            start, last = self.starts[pauses[first]], first + 1
            while last < len(pauses) - 1:
                if self.seconds[pauses[last]] > _LONGEST_PAUSE or pauses[last] in unsaid:
                    break
                if self.ends[pauses[last + 1]] > start + max_seconds:
                    half = start + max_seconds / 2
                    late = (k for k in range(first + 1, last) if self.ends[pauses[k]] >= half)
                    last = max([last, *late], key=lambda k: self.seconds[pauses[k]])
                    break
                last += 1
            first = last
        yield pauses[-1]


def _faults(
    words: Sequence[SaidWord],
    phrases: Sequence[tuple[int, int]],
    unsaid: Mapping[int, str],
    min_confidence: float,
) -> Iterator[str]:
    """For each phrase, why it is not fit, or nothing."""
    judged = [word.confidence for word in words if not word.fault] or [1]
    by_chance = _CHANCE_SHARE * np.median(judged)

    unwritten = [place for place, word in enumerate(words) if word.fault == NOT_WRITTEN]
    mismatches = {*unsaid, *unwritten, *(place + 1 for place in unwritten)}  # gaps
    near, weak = set[int](), set[int]()
    for gap in mismatches:
        for outwards in range(gap - 1, -1, -1), range(gap, len(words)):
            near.update(outwards[:_CHANCE_WORDS])
            weak.update(takewhile(lambda place: words[place].confidence < by_chance, outwards))

    for first, stop in phrases:
        phrase, places = words[first:stop], range(first, stop)
        if fault := next((word.fault for word in phrase if word.fault), ""):
            yield fault
        elif any(word.confidence < min_confidence for word in phrase):
            yield _DOUBTED
        elif (
            near.issuperset(places)
            or weak.intersection(places)
            or mismatches.intersection(places[1:])
        ):
            yield _BESIDE
        else:
            yield ""
