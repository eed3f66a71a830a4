"""Graphs for LF-MMI training from transcripts and a lexicon, with no Kaldi installed."""

from chaincore._publishing import publish as _publish
from chaincore.kaldi._text_files import read_transcripts
from chaincore.prepare._align import Segment, WordAlignment
from chaincore.prepare._compiler import GraphCompiler
from chaincore.prepare._lexicon_file import read_lexicon
from chaincore.prepare._normalization import make_normalization_fst
from chaincore.prepare._pronunciation import Pronunciation
from chaincore.prepare._topology import PhoneSegment
from chaincore.prepare._training_graphs import TrainingGraphConverter
from chaincore.prepare._units import Pdf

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
