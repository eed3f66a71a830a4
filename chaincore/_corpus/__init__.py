"""Takes a corpus from its files to batches and utterances, on one machine or on many.

The commands compute-prob, align and decode share it. It knows nothing of the command line.
"""

from chaincore._corpus.audio import Recordings
from chaincore._corpus.audio_items import AudioItems
from chaincore._corpus.batches import TILE
from chaincore._corpus.cluster import Cluster
from chaincore._corpus.cluster_scoring import score_on_cluster
from chaincore._corpus.corpus import Corpus, Failure
from chaincore._corpus.denominators import Denominators, denominator_files
from chaincore._corpus.eg_items import EgItems
from chaincore._corpus.nnet_model import NnetModel
from chaincore._corpus.output_tables import OutputTables, is_output_table
from chaincore._corpus.patterns import expand_pattern
from chaincore._corpus.scoring import ItemReader, Job, SequenceScore, Writers, score
from chaincore._corpus.tally import Tally
from chaincore._corpus.utterances import OutputFile, Part, Utterance

__all__ = [
    "TILE",
    "AudioItems",
    "Cluster",
    "Corpus",
    "Denominators",
    "EgItems",
    "Failure",
    "ItemReader",
    "Job",
    "NnetModel",
    "OutputFile",
    "OutputTables",
    "Part",
    "Recordings",
    "SequenceScore",
    "Tally",
    "Utterance",
    "Writers",
    "denominator_files",
    "expand_pattern",
    "is_output_table",
    "score",
    "score_on_cluster",
]
