"""Makes training graphs: from transcripts, a CTC model's tokens, a Kaldi tree or HCLr.fst."""

from chaincore._graphs.compiler import GraphCompiler, parts_of, respelled, token_model_of
from chaincore._graphs.folder import check_graphs_replaceable
from chaincore._graphs.normalization import make_normalization_fst
from chaincore._graphs.token_model import TokenModel
from chaincore._graphs.topology import PhoneSegment
from chaincore._graphs.training_graphs import TrainingGraphConverter

__all__ = [
    "GraphCompiler",
    "PhoneSegment",
    "TokenModel",
    "TrainingGraphConverter",
    "check_graphs_replaceable",
    "make_normalization_fst",
    "parts_of",
    "respelled",
    "token_model_of",
]
