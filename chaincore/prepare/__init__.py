"""Graphs for LF-MMI training from transcripts and a lexicon, with no Kaldi installed."""

from chaincore._align import Segment, WordAlignment
from chaincore._files import read_transcripts
from chaincore._graphs import (
    GraphCompiler,
    PhoneSegment,
    TrainingGraphConverter,
    make_normalization_fst,
)
from chaincore._lexicon import Pdf, Pronunciation, read_lexicon
from chaincore._pickling import publish as _publish

__all__ = [
    "GraphCompiler",
    "Pdf",
    "PhoneSegment",
    "Pronunciation",
    "Segment",
    "TrainingGraphConverter",
    "WordAlignment",
    "make_normalization_fst",
    "read_lexicon",
    "read_transcripts",
]
_publish(globals())
