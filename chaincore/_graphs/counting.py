"""Hands transcripts to the core, which counts their n-grams."""

from itertools import accumulate, chain

import numpy as np

from chaincore import _core
from chaincore._arrays import INT32_MAX
from chaincore._graphs.quick_speller import QuickSpeller
from chaincore._lexicon import Speller, Transcripts, WordCount, map_utterances

_END = -1  # follows each utterance


def count_ngrams(
    transcripts: Transcripts, speller: Speller, order: int, words: WordCount
) -> _core.NgramCounts:
    """Expected counts over every way of saying each utterance. `words` hears of unknown ones."""
    numbers: dict[tuple[tuple[tuple[int, ...], float], ...], int] = {}  # of the distinct slots
    quick = QuickSpeller(speller, lambda slot: numbers.setdefault(slot.choices, len(numbers)))
    rows = map_utterances(
        lambda transcript: [*quick.slots(transcript, words), _END], transcripts, "transcripts"
    )
    text = np.fromiter(chain.from_iterable(rows), np.int32)
    choices = list(chain.from_iterable(numbers))
    spellings = [labels for labels, _ in choices]
    return _core.NgramCounts(
        text,
        np.fromiter(accumulate(map(len, numbers), initial=0), np.int32),
        np.fromiter(accumulate(map(len, spellings), initial=0), np.int32),
        np.array([share for _, share in choices], np.float64),
        np.fromiter(chain.from_iterable(spellings), np.int32),
        min(order, INT32_MAX),
    )
