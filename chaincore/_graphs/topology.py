"""How phones become frames, and the phones along a path of frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaincore import _core
from chaincore._fst import Fst, fst_of_arrays
from chaincore._graphs.lookup import PdfTable, last_labels
from chaincore._lexicon import Pdf, Symbol, Units
from chaincore._pickling import pickles_with_version


@pickles_with_version
class PhoneSegment(NamedTuple):
    """A phone that takes the output frames `start` to `end - 1`.

    Attributes:
        phone: as in `Pdf`.
        start: its first frame.
        end: the frame after its last.
    """

    phone: Symbol
    start: int
    end: int


def expand_to_frames(phones: Fst, units: Units, pdf_table: PdfTable) -> Fst:
    """Each path of an acceptor of phones, at every length: an arc is a frame, labelled pdf + 1.

    For biphones, all the arcs into a state of `phones` must share a label.
    """
    arcs = phones.arcs.copy()
    pdfs, loop_pdfs = pdf_table.pdfs(last_labels(phones)[arcs["src"]], arcs["label"])
    arcs["label"] = pdfs + 1
    graph = phones.start, arcs, phones.final_costs, (loop_pdfs + 1).astype(np.int32)
    blank_label = 0 if units.blank is None else units.blank + 1
    return fst_of_arrays(*_core.expand_to_frames(graph, blank_label, units.stay_cost))


def phone_segments(path: Sequence[Pdf]) -> list[PhoneSegment]:
    """The phones along one pdf a frame. Blank frames belong to none."""
    segments: list[PhoneSegment] = []
    for frame, pdf in enumerate(path):
        if pdf.phone is None:
            continue
        if frame > 0 and pdf.role != "enter" and pdf.phone == path[frame - 1].phone:
            segments[-1] = segments[-1]._replace(end=frame + 1)
        else:
            segments.append(PhoneSegment(pdf.phone, frame, frame + 1))
    return segments
