"""A word that stands for any speech: its place among the slots, and its score on each frame."""

import numpy as np

from chaincore._arrays import Floats, Ints
from chaincore.prepare._align._graph import WILDCARD
from chaincore.prepare._speller import Slot, Speller
from chaincore.prepare._symbols import Symbol, as_symbol
from chaincore.prepare._transcripts import Transcript, Word, split_words
from chaincore.prepare._unknown_words import WordCount

# A wildcard scores this much below a frame's best output. That is more than the right words lose
# on average, so they keep their own frames, and less than other words do, so they take no more.
_SPEECH_COST = 1.0
# On a CTC blank it loses just enough to leave the pauses on either side of it out.
_BLANK_COST = 0.01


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
    for row, frames, length in zip(scores, outputs, lengths, strict=True):
        row[:length] = frames[:length].max(axis=1) - _SPEECH_COST
        if blank is not None:
            row[:length] = np.maximum(row[:length], frames[:length, blank] - _BLANK_COST)
    return scores
