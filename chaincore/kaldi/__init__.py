"""Kaldi's files: chain egs, tables of matrices and FSTs, and models."""

from chaincore._publishing import publish as _publish
from chaincore.kaldi._data_folder import DataFolder
from chaincore.kaldi._egs import read_egs
from chaincore.kaldi._example import ChainExample, merge_egs
from chaincore.kaldi._fsts import read_fsts, write_fsts
from chaincore.kaldi._matrices import read_matrices, write_matrices
from chaincore.kaldi._nnet import read_nnet
from chaincore.kaldi._table import Table, open_table
from chaincore.kaldi._transition_model import TransitionModel, read_transition_model

__all__ = [
    "ChainExample",
    "DataFolder",
    "Table",
    "TransitionModel",
    "merge_egs",
    "open_table",
    "read_egs",
    "read_fsts",
    "read_matrices",
    "read_nnet",
    "read_transition_model",
    "write_fsts",
    "write_matrices",
]
_publish(globals())
