"""Takes a corpus from its files to utterances, and spreads work over processes or a cluster."""

from chaincore._corpus.audio import TOO_SHORT, AudioEntry, AudioPart, Recordings
from chaincore._corpus.cluster import map_on_cluster
from chaincore._corpus.corpus import Corpus, Failure
from chaincore._corpus.npz import is_npz, open_npz
from chaincore._corpus.patterns import announced, expand_pattern
from chaincore._corpus.processes import map_in_processes
from chaincore._corpus.utterances import OutputFile, Part, Utterance

__all__ = [
    "TOO_SHORT",
    "AudioEntry",
    "AudioPart",
    "Corpus",
    "Failure",
    "OutputFile",
    "Part",
    "Recordings",
    "Utterance",
    "announced",
    "expand_pattern",
    "is_npz",
    "map_in_processes",
    "map_on_cluster",
    "open_npz",
]
