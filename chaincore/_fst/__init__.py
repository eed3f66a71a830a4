"""Weighted graphs: their type, OpenFst's files, and the way to OpenFst's algorithms."""

from chaincore._fst.fst import Fst, FstLike, parse_binary_fst
from chaincore._fst.openfst import OpenFst, compile_fst, kaldifst, to_openfst
from chaincore._fst.source import binary_form

__all__ = [
    "Fst",
    "FstLike",
    "OpenFst",
    "binary_form",
    "compile_fst",
    "kaldifst",
    "parse_binary_fst",
    "to_openfst",
]
