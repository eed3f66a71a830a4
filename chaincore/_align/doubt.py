"""The confidence below which a word is taken to be wrong.

Wrong words must not lower it, or a text with many of them would pass. The constants were chosen
with `bench/pieces.py`.
"""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from chaincore._align.posteriors import max_and_log_sum
from chaincore._align.wildcard import usual_lead
from chaincore._arrays import Floats

# A CTC model that is less sure of its own best tokens also mishears more of the right words.
_CTC_SUREST, _CTC_POWER = 0.1, 32
# A chain model's scale shows in its median word, and a wrong one loses this share of the lead.
_CHAIN_SHARE = 0.2
_SAMPLED_SPIKES = 2000


def least_confidence(confidences: Sequence[float], outputs: Floats, blank: int | None) -> float:
    """For the words of an utterance with these (frames, pdfs) outputs. `blank` is CTC's column."""
    if blank is None:
        return median(confidences or [0]) * math.exp(-_CHAIN_SHARE * usual_lead(outputs))
    spikes = np.flatnonzero(outputs.argmax(axis=1) != blank)
    if len(spikes) == 0:
        return _CTC_SUREST
    sample = outputs[spikes[:: 1 + len(spikes) // _SAMPLED_SPIKES]]
    best, total = max_and_log_sum(sample.astype(np.float32, copy=False))
    return _CTC_SUREST * math.exp(_CTC_POWER * (best - total).mean())
