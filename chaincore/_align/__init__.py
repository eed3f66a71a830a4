"""The times and confidences of a transcript's words: the work of `GraphCompiler.align`."""

from chaincore._align.aligner import Aligner, align_transcripts
from chaincore._align.pieces import NOT_SPELLED, NOT_WRITTEN, SaidWord, Stretch, cut_pieces
from chaincore._align.results import Segment, WordAlignment
from chaincore._align.times import word_times
from chaincore._align.wildcard import usual_lead

__all__ = [
    "NOT_SPELLED",
    "NOT_WRITTEN",
    "Aligner",
    "SaidWord",
    "Segment",
    "Stretch",
    "WordAlignment",
    "align_transcripts",
    "cut_pieces",
    "usual_lead",
    "word_times",
]
