"""The times and confidences of a transcript's words: the work of `GraphCompiler.align`."""

from chaincore._align.aligner import Aligner, align_transcripts
from chaincore._align.results import Segment, WordAlignment

__all__ = ["Aligner", "Segment", "WordAlignment", "align_transcripts"]
