"""The work of `chaincore align` on one utterance."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from chaincore import Status, Supervision
from chaincore._align import NOT_SPELLED, NOT_WRITTEN, Aligner, SaidWord, Stretch, cut_pieces
from chaincore._corpus import Utterance
from chaincore._lexicon import ColumnFit, Symbol, Transcript, WordCount

_DECIMALS = 6


class Settings(NamedTuple):
    """The command's options that say how to align."""

    text: Path | None
    frame_shift: float | None
    wildcard: str | None
    beam: float | None
    units: str | None
    max_seconds: float
    min_confidence: float | None


class Interval(NamedTuple):
    """A word or a phone, in seconds from the start of the recording."""

    label: str
    start: float
    end: float
    confidence: float
    is_wildcard: bool = False
    is_unspelled: bool = False

    @property
    def is_judged(self) -> bool:
        """Whether its confidence means anything."""
        return not (self.is_wildcard or self.is_unspelled)


@dataclass(frozen=True)
class TimedUtterance:
    key: str
    recording: str
    channel: int
    start: float
    end: float
    frames: int
    logprob: float
    words: list[Interval]
    phones: list[Interval]
    word_count: WordCount
    stretches: list[Stretch]  # if pieces were asked for

    @property
    def judged_words(self) -> list[Interval]:
        return [word for word in self.words if word.is_judged]

    @property
    def confidence(self) -> float | None:
        """The mean over its words."""
        words = self.judged_words
        return fmean(word.confidence for word in words) if words else None

    @property
    def worst_word(self) -> Interval | None:
        return min(self.judged_words, key=lambda word: word.confidence, default=None)


@dataclass(frozen=True)
class AlignJob:
    aligner: Aligner
    fit: ColumnFit
    texts: Mapping[str, str]
    settings: Settings
    frame_shift: float
    cuts_pieces: bool

    def __call__(self, utterance: Utterance) -> TimedUtterance:
        """Raises ValueError with the cause if the utterance cannot be aligned."""
        if utterance.key not in self.texts:
            raise ValueError("there is no transcript")
        if (frames := len(utterance.outputs)) == 0:
            raise ValueError("the outputs have no frames")
        aligner, shift, count = self.aligner, self.frame_shift, WordCount()
        outputs, unsaid = self.fit(utterance.outputs), dict[int, str]()
        are_tokens = self.settings.units in ("tokens", "ids")
        graph = aligner.graph(self._transcript(utterance.key), count, tokens=are_tokens)
        if self.cuts_pieces:
            graph, unsaid = aligner.without_mismatches(graph, outputs)
        (alignment,) = aligner.align([graph], outputs[None], frame_shift=shift)
        if alignment.status == Status.NON_FINITE_INPUT:
            raise ValueError("the outputs hold NaN or infinity")
        if alignment.status != Status.OK:
            (needed,) = Supervision([graph.fst]).min_lengths
            if needed <= frames:
                raise ValueError("the outputs give the transcript a probability of 0")
            raise ValueError(f"the transcript needs {needed} frames, but there are {frames}")

        def in_recording(*times: float) -> list[float]:
            return [round(utterance.offset + seconds, _DECIMALS) for seconds in times]

        def interval(label: Symbol, start: float, end: float, confidence: float) -> Interval:
            start, end = in_recording(start, end)
            return Interval(str(label), start, end, confidence)

        unspelled = set(alignment.unspelled)
        words = [
            interval(word.label, *times, word.confidence)._replace(
                is_wildcard=graph.words[place].is_wildcard, is_unspelled=place in unspelled
            )
            for place, (word, times) in enumerate(
                zip(alignment.words, alignment.times or (), strict=True)
            )
        ]
        start, end = in_recording(0, frames * shift)
        stretches = []
        if self.cuts_pieces:
            if (least := self.settings.min_confidence) is None:
                confidences = [word.confidence for word in words if word.is_judged]
                least = aligner.least_confidence(confidences, outputs)
            stretches = cut_pieces(
                list(map(_said, words, aligner.plain_words(graph, alignment))),
                unsaid,
                (start, end),
                max_seconds=self.settings.max_seconds,
                min_confidence=least,
            )
        return TimedUtterance(
            key=utterance.key,
            recording=utterance.recording,
            channel=utterance.channel,
            start=start,
            end=end,
            frames=frames,
            logprob=alignment.logprob,
            words=words,
            phones=[interval(p, s * shift, e * shift, c) for p, s, e, c in alignment.phones],
            word_count=count,
            stretches=stretches,
        )

    def _transcript(self, key: str) -> Transcript:
        if self.settings.units != "ids":
            return self.texts[key]
        # An id that is no number stays as it is, and fails its utterance.
        fields, wildcard = self.texts[key].split(), self.settings.wildcard
        return [int(each) if each.isdecimal() and each != wildcard else each for each in fields]


def _said(word: Interval, plain: str) -> SaidWord:
    fault = NOT_WRITTEN if word.is_wildcard else NOT_SPELLED if word.is_unspelled else ""
    return SaidWord(word.label if fault else plain, word.start, word.end, word.confidence, fault)
