"""What a worker does with one utterance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chaincore._align import word_times
from chaincore._arrays import Floats, as_float32
from chaincore._corpus import Utterance
from chaincore._decoder import (
    Decoder,
    HotWords,
    Hypothesis,
    SearchOptions,
    describe_probabilities,
    find_sentences,
    graph_of,
)
from chaincore._jobs.times import ctm_lines
from chaincore._lexicon import ColumnFit
from chaincore._objective import warn


class Decoded(NamedTuple):
    sentences: list[Hypothesis]
    ctm: bytes  # the first one's words


@dataclass
class Work:
    """Decodes an utterance with each setting. It pickles."""

    decoder: Decoder
    fit: ColumnFit | None
    settings: list[SearchOptions]
    phrases: list[str]
    n: int
    frame_shift: float | None  # if times are wanted

    @cached_property
    def hot_words(self) -> HotWords:
        return HotWords(graph_of(self.decoder), self.phrases)

    def __call__(self, utterance: Utterance) -> list[Decoded]:
        outputs = as_float32(utterance.outputs)
        graph, lengths, results = graph_of(self.decoder), np.array([len(outputs)], np.int32), []
        warn(describe_probabilities(outputs[None], lengths))
        outputs = self.fit(outputs) if self.fit else outputs
        for options in self.settings:
            (found,) = find_sentences(
                graph, options, outputs[None], lengths, self.hot_words, self.n, 1
            )
            if not found:
                raise ValueError("there is NaN or infinity among the outputs")
            results.append(Decoded(found, self._ctm(found[0], utterance, outputs)))
        return results

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "hot_words"}

    def _ctm(self, said: Hypothesis, utterance: Utterance, outputs: Floats) -> bytes:
        if self.frame_shift is None:
            return b""
        times = word_times(said.segments, outputs, self.frame_shift, graph_of(self.decoder).blank)
        words = (
            (str(word.label), utterance.offset + start, utterance.offset + end, word.confidence)
            for word, (start, end) in zip(said.segments, times, strict=True)
        )
        return ctm_lines(utterance.recording, utterance.channel, words)
