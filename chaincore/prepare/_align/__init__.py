"""The times and confidences of a transcript's words: the work of `GraphCompiler.align`."""

from chaincore.prepare._align._aligner import Aligner, align_transcripts
from chaincore.prepare._align._results import Segment, WordAlignment

__all__ = ["Aligner", "Segment", "WordAlignment", "align_transcripts"]
