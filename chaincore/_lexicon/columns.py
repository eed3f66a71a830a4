"""Fits a CTC model's outputs to its vocabulary, where the published files do not."""

from collections.abc import Sequence

import numpy as np

from chaincore._arrays import Floats
from chaincore._lexicon.tokens import is_silent, is_special
from chaincore._lexicon.units import Pdf


class ColumnFit:
    """A function of one utterance's (frames, columns) outputs. It pickles.

    A tokenizer may end in special tokens for which the model has no columns. They get a
    probability of 0. And a blank that was found by its name may be the wrong one: fairseq's models
    have a <pad>, but their blank is <s>. With `find_blank`, the two columns then change places.
    """

    def __init__(self, pdfs: Sequence[Pdf], *, find_blank: bool) -> None:
        self._num_pdfs = len(pdfs)
        self._blank = next((c for c, pdf in enumerate(pdfs) if pdf.role == "blank"), 0)
        names = {c: str(pdf.phone) for c, pdf in enumerate(pdfs) if pdf.role == "token"}
        self._fewest = 1 + max(
            c for c in range(len(pdfs)) if c not in names or not is_special(names[c])
        )
        self._rivals = [c for c, name in names.items() if find_blank and is_silent(name)]

    def __call__(self, outputs: Floats) -> Floats:
        if self._fewest <= (columns := outputs.shape[1]) < self._num_pdfs:
            outputs = np.pad(
                outputs, [(0, 0), (0, self._num_pdfs - columns)], constant_values=-np.inf
            )
        if self._rivals and outputs.shape[1] == self._num_pdfs:
            wins = np.bincount(outputs.argmax(axis=1), minlength=self._num_pdfs)
            rival = max(self._rivals, key=wins.__getitem__)
            if wins[rival] > wins[self._blank]:
                outputs = outputs.copy()
                outputs[:, [self._blank, rival]] = outputs[:, [rival, self._blank]]
        return outputs
