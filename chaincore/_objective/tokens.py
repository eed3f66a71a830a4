"""Numerators straight from token ids. include/chaincore/tokens.h describes the two topologies."""

from typing import Any, NamedTuple

import numpy as np

from chaincore import _core

NO_BLANK = -1


class TokenTargets(NamedTuple):
    """What each sequence says, in contiguous int64 arrays on the outputs' device."""

    pdfs: Any  # (batch, width); padding may hold anything
    loop_pdfs: Any  # the same, in the chain topology; None in CTC's
    counts: Any  # (batch,) tokens
    lengths: Any  # (batch,) frames
    blank: int  # its pdf, or NO_BLANK

    @property
    def most_pdfs(self) -> int:
        """How many a sequence can use. There are as many slots, or as the outputs have columns."""
        width: int = self.pdfs.shape[1]
        return 2 * width if self.blank == NO_BLANK else width + 1

    def check(self, frames: int, num_pdfs: int) -> None:
        """Raises what the CPU's call would, for CTC targets in the host's memory."""
        pdfs, counts, lengths = map(np.asarray, (self.pdfs, self.counts, self.lengths))
        _core.check_tokens(pdfs, counts, lengths, self.blank, frames, num_pdfs)


class TokenPosteriors(NamedTuple):
    """What the forward call keeps for the gradient. With the defaults, it keeps nothing."""

    slot_pdfs: Any = None  # (batch, slots) int32: the pdfs that each sequence uses
    numerator: Any = None  # (batch, frames, slots) float32
    lengths: Any = None  # (batch,) int32; 0 for a sequence that failed
    denominator: Any = None  # (batch, frames, pdfs) float32, if there is one
