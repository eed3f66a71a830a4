"""Audio at another rate."""

import numbers

from chaincore._arrays import Floats
from chaincore._extras import import_extra

RATES = (1000, 768_000)  # Hz


def resample(samples: Floats, rate: float, new_rate: float) -> Floats:
    """(samples,) of one channel."""
    if not (isinstance(rate, numbers.Real) and RATES[0] <= rate <= RATES[1]):
        raise ValueError(f"sample_rate must be {RATES[0]} to {RATES[1]} Hz, not {rate!r}")
    if rate == new_rate or len(samples) == 0:
        return samples
    resampled: Floats = import_extra("soxr", extra="audio").resample(samples, rate, new_rate)
    return resampled
