"""Times in seconds that cover each word.

A chain model's phones fill their frames. A CTC model marks each token with a short spike, and fills
the rest with blanks, so its words must be widened. The blank is not equally sure on all its frames:
it is surest in silence. That shows which gaps hold a pause, and where it begins and ends.

The constants were fitted to wav2vec2 with `bench/word_times.py`.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chaincore._align.results import Segment
from chaincore._arrays import Floats

Seconds = tuple[float, float]

_QUIET_SHARE = 0.75  # a quiet frame has this much of the blank's best log-odds in its gap
_SUREST = 20.0  # log-odds beyond these say nothing more
_SHORTEST_QUIET, _SHORTEST_GAP = 0.11, 0.21  # seconds, of a pause
_LAG = 0.0075  # the model marks a border between words this late
_DECAY = 0.085  # and hears silence this long before a word has died away
_FORESIGHT = 0.015  # and hears a word this long before it begins
_LONGEST_TAIL, _LONGEST_ONSET = 0.205, 0.7  # after a word's last spike, and before its first
_EVEN_WEIGHT = 1e-3  # on each frame of a gap, so that one with no token has its border halfway
_BLOCK_SIZE = 1 << 18  # outputs that are copied at once


def word_times(
    words: Sequence[Segment],
    outputs: Floats,
    frame_shift: float,
    blank: int | None,
    wildcards: Sequence[int] = (),
) -> list[Seconds]:
    """The start and end of each word. `blank` is CTC's column of the (frames, pdfs) outputs.

    `wildcards` are places in `words`, in order. One that took no spike, such as [music], could lie
    anywhere in its gap. It gets a frame where the words on either side leave off.
    """
    if blank is None or not words:
        return [(word.start * frame_shift, word.end * frame_shift) for word in words]
    odds = _blank_log_odds(outputs, blank)
    # Where tokens are longer than letters, so are the gaps in fluent speech.
    spikes = np.flatnonzero(odds < 0)
    spacing = float(np.median(np.diff(spikes))) * frame_shift if len(spikes) > 1 else 0
    shortest_quiet = max(_SHORTEST_QUIET, 2 * spacing)

    unheard = [p for p in wildcards if odds[words[p].start : words[p].end].min() > 0]
    unheard_in_gap = Counter(place - before for before, place in enumerate(unheard))
    words = [words[place] for place in sorted({*range(len(words))} - {*unheard})]

    ends, starts = [], []  # of the word before each gap, and of the one after it
    gaps = zip([0, *(w.end for w in words)], [*(w.start for w in words), len(odds)], strict=True)
    for place, (first, stop) in enumerate(gaps):
        left, right = first * frame_shift, stop * frame_shift
        gap = odds[first:stop]
        quiet = np.flatnonzero(gap >= _QUIET_SHARE * gap.max(initial=0))
        begins, until = (first + quiet[[0, -1]] + [0, 1]) * frame_shift if quiet.size else (0, 0)
        is_pause = until - begins >= shortest_quiet and right - left >= _SHORTEST_GAP
        if is_pause or (quiet.size and place in (0, len(words))):
            end = min(begins + _DECAY, left + _LONGEST_TAIL, right)
            start = max(min(until + _FORESIGHT, right - _LAG), right - _LONGEST_ONSET, left)
        elif place in (0, len(words)):
            end = start = right if place else left
        else:
            end = start = max(left + _border(gap) * frame_shift - _LAG, left)
        borders = []
        if count := unheard_in_gap[place]:
            size = count * frame_shift
            earliest = max(min((end + start - size) / 2, right - size), left)
            borders = np.linspace(earliest, earliest + size, count + 1).tolist()
            end, start = min(end, borders[0]), max(start, borders[-1])
        ends += [float(end), *borders[1:]]
        starts += [*borders[:-1], float(start)]
    return list(zip(starts[:-1], ends[1:], strict=True))


def _border(gap: NDArray[np.float64]) -> float:
    """Frames into the gap: halfway from its middle to that of its tokens, such as a boundary."""
    weights = 1 / (1 + np.exp(gap)) + _EVEN_WEIGHT
    centre = np.average(np.arange(len(gap)) + 0.5, weights=weights) if len(gap) else 0
    return float(centre + len(gap) / 2) / 2


def _blank_log_odds(outputs: Floats, blank: int) -> NDArray[np.float64]:
    odds, step = np.empty(len(outputs)), max(_BLOCK_SIZE // outputs.shape[1], 1)
    for first in range(0, len(outputs), step):
        block = outputs[first : first + step].astype(np.float32)
        with np.errstate(all="ignore"):  # either probability may be 0
            block -= block.max(axis=1, keepdims=True)
            own = block[:, blank].copy()
            block[:, blank] = -np.inf
            odds[first : first + step] = own - np.log(np.exp(block, out=block).sum(axis=1))
    return odds.clip(-_SUREST, _SUREST)
