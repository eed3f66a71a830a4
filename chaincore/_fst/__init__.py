"""Weighted graphs: their type, OpenFst's files, and the algorithms on them."""

from chaincore._fst.algorithms import (
    compose,
    determinize,
    input_side,
    remove_epsilons,
    sort_arcs,
    trim,
)
from chaincore._fst.fst import Fst, FstLike, arrays_of, fst_of_arrays, parse_binary_fst
from chaincore._fst.source import read_symbol_tables

__all__ = [
    "Fst",
    "FstLike",
    "arrays_of",
    "compose",
    "determinize",
    "fst_of_arrays",
    "input_side",
    "parse_binary_fst",
    "read_symbol_tables",
    "remove_epsilons",
    "sort_arcs",
    "trim",
]
