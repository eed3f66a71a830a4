"""The score on each frame of a wildcard, which stands for any speech."""

import numpy as np

from chaincore._arrays import Floats, Ints

# A wildcard scores less than a frame's best output, by more than the right words lose on average,
# so that they keep their own frames, and by less than other words do, so that they take no more.
_CTC_COST = 1.0
_CHAIN_SHARE, _MOST_CHAIN_COST = 1 / 3, 2.0
_BLANK_COST = 0.01  # just enough to leave the pauses on either side out of the wildcard
_SAMPLED_FRAMES = 500
_LARGEST_LEAD = 1000.0  # stands for an infinite one


def wildcard_scores(outputs: Floats, lengths: Ints, blank: int | None) -> Floats:
    """(batch, frames), from (batch, frames, pdfs) outputs. Padding is not read."""
    scores = np.zeros(outputs.shape[:2], np.float32)
    for b in np.flatnonzero(lengths):
        frames = outputs[b, : lengths[b]]
        best = frames.max(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):  # the search reports such outputs
            if blank is None:
                # A share of the lead, as some models are much flatter than others.
                cost = min(_CHAIN_SHARE * usual_lead(frames), _MOST_CHAIN_COST)
                scores[b, : len(frames)] = best - cost
            else:
                pause = frames[:, blank] - _BLANK_COST
                scores[b, : len(frames)] = np.maximum(best - _CTC_COST, pause)
    return scores


def usual_lead(frames: Floats) -> float:
    """How far the best of the (frames, pdfs) outputs lies above their median, on average."""
    sample = frames[:: 1 + len(frames) // _SAMPLED_FRAMES]
    with np.errstate(invalid="ignore", over="ignore"):
        leads = sample.max(axis=1) - np.median(sample, axis=1)
    return float(np.fmin(leads, _LARGEST_LEAD).mean())
