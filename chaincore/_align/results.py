"""What `GraphCompiler.align` returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from chaincore._lexicon import Symbol
from chaincore._objective import Status
from chaincore._pickling import PicklesAsArguments, pickles_with_version


@pickles_with_version
class Segment(NamedTuple):
    """A word or a phone that takes the output frames `start` to `end - 1`.

    Attributes:
        label: The word as the transcript spells it, or the phone.
        start: Its first frame.
        end: The frame after its last.
        confidence: From 0 to 1: the geometric mean, over its frames, of the probability that the
            model gives to the aligned phone. A word also answers for speech beside it that the
            alignment leaves in a pause. A wildcard has 1.
    """

    label: Symbol
    start: int
    end: int
    confidence: float


@dataclass(frozen=True, kw_only=True)
class WordAlignment(PicklesAsArguments):
    """Where the words and phones of one transcript lie in its outputs.

    Attributes:
        words: A segment for each word and each wildcard, in order. Empty after a failure.
        phones: A segment for each phone, silences and word boundaries among them. Blanks and
            wildcards have none.
        logprob: The sum of the outputs along the path, with no LM and no softmax. It is -inf if
            there is no path, and NaN after other failures.
        status: `Status.OK`, or why the transcript could not be aligned.
        unspelled: The places in `words` of the items that could not be spelled, such as numerals,
            and took the speech at their place as a wildcard does.
        times: If the call had a `frame_shift`, the start and end of each of `words` in seconds.
            They cover the word's sound, where a CTC model's frames are only those of its spikes.
    """

    words: list[Segment] = field(repr=False)
    phones: list[Segment] = field(repr=False)
    logprob: float
    status: Status
    unspelled: tuple[int, ...] = field(default=(), repr=False)
    times: list[tuple[float, float]] | None = field(default=None, repr=False)
