"""The work of `chaincore align` on one utterance."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from chaincore import Status, Supervision
from chaincore._align import Aligner, Segment
from chaincore._corpus import Failure, Utterance
from chaincore._lexicon import Transcript, WordCount

_DECIMALS = 6


class Interval(NamedTuple):
    """A `Segment` in seconds from the start of the recording."""

    label: str
    start: float
    end: float
    confidence: float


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
    wildcard: str | None
    word_count: WordCount

    @property
    def transcribed_words(self) -> list[Interval]:
        return [word for word in self.words if word.label != self.wildcard]

    @property
    def confidence(self) -> float | None:
        """The mean over its words."""
        words = self.transcribed_words
        return fmean(word.confidence for word in words) if words else None

    @property
    def worst_word(self) -> Interval | None:
        return min(self.transcribed_words, key=lambda word: word.confidence, default=None)


@dataclass(frozen=True)
class AlignJob:
    aligner: Aligner
    transcripts: Mapping[str, Transcript | Failure]
    frame_shift: float

    def __call__(self, utterance: Utterance) -> TimedUtterance:
        """Raises ValueError with the cause if the utterance cannot be aligned."""
        transcript = self.transcripts.get(utterance.key, Failure("there is no transcript"))
        if isinstance(transcript, Failure):
            raise ValueError(transcript.cause)
        if (frames := len(utterance.outputs)) == 0:
            raise ValueError("the outputs have no frames")
        count = WordCount()
        graph = self.aligner.graph(transcript, count)
        (alignment,) = self.aligner.align([graph], utterance.outputs[None], None)
        if alignment.status == Status.NON_FINITE_INPUT:
            raise ValueError("the outputs hold NaN or infinity")
        if alignment.status != Status.OK:
            (needed,) = Supervision([graph.fst]).min_lengths
            raise ValueError(f"the transcript needs {needed} frames, but there are {frames}")

        def seconds(frame: int) -> float:
            return round(utterance.offset + frame * self.frame_shift, _DECIMALS)

        def intervals(segments: Iterable[Segment]) -> list[Interval]:
            return [
                Interval(str(label), seconds(start), seconds(end), confidence)
                for label, start, end, confidence in segments
            ]

        wildcard = self.aligner.wildcard
        return TimedUtterance(
            key=utterance.key,
            recording=utterance.recording,
            channel=utterance.channel,
            start=seconds(0),
            end=seconds(frames),
            frames=frames,
            logprob=alignment.logprob,
            words=intervals(alignment.words),
            phones=intervals(alignment.phones),
            wildcard=None if wildcard is None else str(wildcard),
            word_count=count,
        )
