"""How probable the model finds the aligned phone on each frame."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chaincore._align.graph import NO_PHONE, pdfs_in_any_context
from chaincore._arrays import Floats, Ints
from chaincore._lexicon import WILDCARD, Units

_BLOCK_SIZE = 1 << 18  # outputs that go through the softmax at once


class PhonePosteriors:
    """A phone's posterior is the softmax of a frame's outputs, summed over all that phone's pdfs.

    The label NO_PHONE stands for a pause, whose pdfs are those of the blank and the separators.
    Signs of punctuation are pauses too, since a model may write other ones than the text has.
    """

    def __init__(
        self, units: Units, num_phones: int, separators: Sequence[int], signs: Sequence[int]
    ) -> None:
        self._units, self._num_phones = units, num_phones
        self._pdfs: dict[int, Ints] = {}
        pause = {pdf for label in (*separators, *signs) for pdf in self._pdfs_of(label).tolist()}
        if units.blank is not None:
            pause.add(units.blank)
        self._pdfs |= dict.fromkeys((NO_PHONE, *signs), np.array(sorted(pause), np.int32))

    def along(self, outputs: Floats, labels: Ints) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For (frames, pdfs) outputs and a label for each frame, gives two (frames,) arrays.

        They hold the label's log-posterior, and whether the frame's best output is one of its
        pdfs. A wildcard gets 0 and True.
        """
        log_posteriors, is_best = np.zeros(len(labels)), np.ones(len(labels), bool)
        step = max(_BLOCK_SIZE // outputs.shape[1], 1)
        by_label = np.argsort(labels, kind="stable")
        for all_frames in np.split(by_label, np.flatnonzero(np.diff(labels[by_label])) + 1):
            if (label := int(labels[all_frames[0]])) == WILDCARD:
                continue
            pdfs = self._pdfs_of(label)
            for first in range(0, len(all_frames), step):
                frames = all_frames[first : first + step]
                block = outputs[frames]
                own_best, own_total = max_and_log_sum(block[:, pdfs])
                best, total = max_and_log_sum(block)
                log_posteriors[frames] = np.minimum(own_total - total, 0)
                is_best[frames] = own_best == best
        return log_posteriors, is_best

    def _pdfs_of(self, label: int) -> Ints:
        if label not in self._pdfs:
            pairs = pdfs_in_any_context(self._units, self._num_phones, label)
            self._pdfs[label] = np.unique(np.array(pairs, np.int32))
        return self._pdfs[label]


def max_and_log_sum(block: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Each row's largest value, and the log of its sum of exponentials. Overwrites the block."""
    largest = block.max(axis=1)
    with np.errstate(over="ignore", under="ignore", divide="ignore"):  # a probability of 0
        block -= np.maximum(largest, np.finfo(block.dtype).min)[:, None]  # it may be -inf
        sums = np.exp(block, out=block).sum(axis=1)
        return largest, largest + np.log(sums, dtype=np.float64)
