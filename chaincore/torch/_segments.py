"""Sequences that share rows of the network's output, as in lhotse and k2."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from chaincore._arrays import Ints, as_int32
from chaincore._objective import Supervision, untraced
from chaincore.torch._arguments import to_device


class Cut(NamedTuple):
    """Where each sequence lies in an output."""

    sup: Supervision  # with the segments' lengths
    sources: Tensor  # (sequences, longest): row * frames + frame

    def apply(self, output: Tensor) -> Tensor:
        """(rows, frames, pdfs) to (sequences, longest, pdfs). Overlaps add up their gradients."""
        frames = output.flatten(0, 1).index_select(0, self.sources.flatten())
        return frames.view(*self.sources.shape, output.shape[2])


@untraced
def plan_cut(segments: Tensor | ArrayLike, sup: Supervision, nnet_output: Tensor) -> Cut:
    num_rows, num_frames, _ = nnet_output.shape
    table = as_int32("segments", segments)
    _check_segments(table, sup, num_rows, num_frames)
    row, first, length = table.T.astype(np.int64)
    # Padding is never read and has no gradient, so any frame that exists will do for it.
    times = np.minimum(first[:, None] + np.arange(length.max(initial=0)), num_frames - 1)
    sources = torch.from_numpy(row[:, None] * num_frames + times)
    return Cut(sup.with_lengths(length), to_device(sources, nnet_output.device))


def _check_segments(table: Ints, sup: Supervision, num_rows: int, num_frames: int) -> None:
    if table.shape != (len(sup), 3):
        raise ValueError(
            f"segments must hold a row, a first frame and a number of frames for each of the "
            f"supervision's {len(sup)} sequences, but its shape is {table.shape}"
        )
    for b, (row, first, length) in enumerate(table.tolist()):
        if min(row, first, length) < 0:
            problem = "nothing in it may be negative"
        elif row >= num_rows:
            problem = f"nnet_output has {num_rows} rows"
        elif first + length > num_frames:
            problem = f"nnet_output has {num_frames} frames; count frames after subsampling"
        elif sup.lengths is not None and sup.lengths[b] != length:
            problem = f"the supervision's lengths[{b}] is {sup.lengths[b]}"
        else:
            continue
        raise ValueError(f"segments[{b}] is {(row, first, length)}, but {problem}")
