"""Kaldi's files: chain egs, tables, data folders, and trained models."""

from chaincore._audio import DataFolder
from chaincore._model import ChainModel
from chaincore._nnet3 import Nnet, TransitionModel, read_nnet, read_transition_model
from chaincore._pickling import publish as _publish
from chaincore._tables import (
    ChainExample,
    Table,
    merge_egs,
    open_table,
    read_alignments,
    read_egs,
    read_fsts,
    read_matrices,
    read_matrix,
    read_vectors,
    write_alignments,
    write_fsts,
    write_matrices,
    write_matrix,
    write_vectors,
)

__all__ = [
    "ChainExample",
    "ChainModel",
    "DataFolder",
    "Nnet",
    "Table",
    "TransitionModel",
    "merge_egs",
    "open_table",
    "read_alignments",
    "read_egs",
    "read_fsts",
    "read_matrices",
    "read_matrix",
    "read_nnet",
    "read_transition_model",
    "read_vectors",
    "write_alignments",
    "write_fsts",
    "write_matrices",
    "write_matrix",
    "write_vectors",
]
_publish(globals())
