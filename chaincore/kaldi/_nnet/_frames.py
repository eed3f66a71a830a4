"""Values at a set of times: what flows between the nodes of a network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


class Frames(NamedTuple):
    """Time comes first, so that a run of frames is one matrix.

    Values that others may still read are read-only. Writeable ones may be overwritten.
    """

    times: Times  # increasing
    values: Floats  # (times, batch, dim)

    def at(self, times: Times) -> Floats:
        """The values at these times, all of which must be there; a view where they are a run."""
        rows = np.searchsorted(self.times, times)
        step = rows[1] - rows[0] if len(rows) > 1 else 1
        if len(rows) > 0 and step > 0 and (rows[1:] - rows[:-1] == step).all():
            return self.values[rows[0] : rows[-1] + 1 : step]
        return self.values[rows]

    def padded(self, times: Times, padding: Floats) -> "Frames":
        """At `times`, which include this one's, with the (dim,) `padding` at the new ones."""
        return Frames(times, scatter(self.values, np.isin(times, self.times), padding))


def scatter(values: Floats, present: Mask, padding: Floats | float) -> Floats:
    """`values` at the times where `present`, and `padding` at the others."""
    if present.all():
        return values
    filled = np.full((len(present), *values.shape[1:]), padding, np.float32)
    filled[present] = values
    return filled


def reusable(values: Floats) -> Floats | None:
    """An `out` argument that overwrites `values` if nothing else reads them."""
    return values if values.flags.writeable else None
