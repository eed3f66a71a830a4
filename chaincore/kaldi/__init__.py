"""Kaldi's files: chain egs, tables, data folders, and trained models."""

from chaincore._publishing import publish as _publish
from chaincore.kaldi._chain_model import ChainModel
from chaincore.kaldi._data_folder import DataFolder
from chaincore.kaldi._egs import read_egs
from chaincore.kaldi._example import ChainExample, merge_egs
from chaincore.kaldi._fsts import read_fsts, write_fsts
from chaincore.kaldi._matrices import read_matrices, read_matrix, write_matrices, write_matrix
from chaincore.kaldi._nnet import Nnet, read_nnet
from chaincore.kaldi._table import Table, open_table
from chaincore.kaldi._transition_model import TransitionModel, read_transition_model
from chaincore.kaldi._vectors import read_alignments, read_vectors, write_alignments, write_vectors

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
