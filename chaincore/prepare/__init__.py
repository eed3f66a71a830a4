"""Graphs for LF-MMI training from transcripts and a lexicon, with no Kaldi installed."""

from chaincore._align import Segment, WordAlignment
from chaincore._files import read_transcripts
from chaincore._lexicon import Pdf, Pronunciation, read_lexicon
from chaincore._pickling import publish as _publish
from chaincore.prepare._compiler import GraphCompiler
from chaincore.prepare._compiler import parts_of as parts_of
from chaincore.prepare._compiler import respelled as respelled
from chaincore.prepare._compiler import token_model as token_model
from chaincore.prepare._folder import check_graphs_replaceable as check_graphs_replaceable
from chaincore.prepare._normalization import make_normalization_fst
from chaincore.prepare._token_model import TokenModel as TokenModel
from chaincore.prepare._topology import PhoneSegment
from chaincore.prepare._training_graphs import TrainingGraphConverter

# The names that are imported "as" themselves are only for chaincore's other packages.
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
