"""A word that stands for any speech: its place among the slots, and its score on each frame."""

import numpy as np

from chaincore._align.graph import WILDCARD
from chaincore._arrays import Floats, Ints
from chaincore._lexicon import (
    Slot,
    Speller,
    Symbol,
    Transcript,
    Word,
    WordCount,
    as_symbol,
    split_words,
)

# A wildcard scores less than a frame's best output, by more than the right words lose on average,
# so that they keep their own frames, and by less than other words do, so that they take no more.
_CTC_COST = 1.0
_CHAIN_SHARE, _MOST_CHAIN_COST = 1 / 3, 2.0
_BLANK_COST = 0.01  # just enough to leave the pauses on either side out of the wildcard
_SAMPLED_FRAMES = 500


def slots_with_wildcards(
    speller: Speller, transcript: Transcript, wildcard: Symbol, count: WordCount
) -> list[Slot]:
    """The wildcard need not be in the lexicon. A word boundary beside it is optional."""
    symbol = as_symbol(wildcard)
    edge, between = speller.separators
    # An optional silence needs no such care, as `speller.slots` puts one at each edge.
    boundary = [Slot(None, (((), 1.0), *between.choices))] if between and not edge else []

    def stretch(words: list[Word]) -> list[Slot]:
        spellings = [word.spelling for word in words]
        is_text = isinstance(transcript, str)
        return speller.slots(" ".join(map(str, spellings)) if is_text else spellings, count)

    slots: list[Slot] = []
    pending: list[Word] = []  # the words since the last wildcard
    for word in split_words(transcript, phrases=True):
        if word.symbol == symbol:
            own = Slot(symbol, (((WILDCARD,), 1.0),), word.spelling)
            slots += [*stretch(pending), *boundary, own, *boundary]
            pending = []
        else:
            pending.append(word)
    return slots + stretch(pending)


def wildcard_scores(outputs: Floats, lengths: Ints, blank: int | None) -> Floats:
    """(batch, frames), from (batch, frames, pdfs) outputs. Padding is not read."""
    scores = np.zeros(outputs.shape[:2], np.float32)
    for b in np.flatnonzero(lengths):
        frames = outputs[b, : lengths[b]]
        best = frames.max(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):  # the search reports such outputs
            if blank is None:
                scores[b, : len(frames)] = best - _chain_cost(frames)
            else:
                pause = frames[:, blank] - _BLANK_COST
                scores[b, : len(frames)] = np.maximum(best - _CTC_COST, pause)
    return scores


def _chain_cost(frames: Floats) -> float:
    """A share of the best output's usual lead over the median, as some models are much flatter."""
    sample = frames[:: 1 + len(frames) // _SAMPLED_FRAMES]
    lead = np.mean(sample.max(axis=1) - np.median(sample, axis=1))
    return min(_CHAIN_SHARE * float(lead), _MOST_CHAIN_COST)
