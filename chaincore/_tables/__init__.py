"""Kaldi's streams and tables, and the egs that they hold. The bytes are parsed in Cython."""

from chaincore._tables.eg_parser import read_example
from chaincore._tables.egs import read_egs, with_key
from chaincore._tables.example import ChainExample, merge_egs, shift_times, structure_of
from chaincore._tables.fsts import read_fsts, write_fsts
from chaincore._tables.heads import DEFAULT_LANGUAGE, choose_head, language_of, node_for, xent_head
from chaincore._tables.lookup import open_lookup
from chaincore._tables.matrices import (
    encode_matrix,
    read_matrices,
    read_matrix,
    write_matrices,
    write_matrix,
)
from chaincore._tables.opening import open_object, open_stream
from chaincore._tables.script import Fetcher, files_of_table, read_script
from chaincore._tables.specifier import Destination, Source, has_table_prefix
from chaincore._tables.stream import Stream
from chaincore._tables.table import Table, index_table, open_table, read_any
from chaincore._tables.table_reader import read_archive, read_table
from chaincore._tables.table_writer import add_table
from chaincore._tables.vectors import read_alignments, read_vectors, write_alignments, write_vectors

__all__ = [
    "DEFAULT_LANGUAGE",
    "ChainExample",
    "Destination",
    "Fetcher",
    "Source",
    "Stream",
    "Table",
    "add_table",
    "choose_head",
    "encode_matrix",
    "files_of_table",
    "has_table_prefix",
    "index_table",
    "language_of",
    "merge_egs",
    "node_for",
    "open_lookup",
    "open_object",
    "open_stream",
    "open_table",
    "read_alignments",
    "read_any",
    "read_archive",
    "read_egs",
    "read_example",
    "read_fsts",
    "read_matrices",
    "read_matrix",
    "read_script",
    "read_table",
    "read_vectors",
    "shift_times",
    "structure_of",
    "with_key",
    "write_alignments",
    "write_fsts",
    "write_matrices",
    "write_matrix",
    "write_vectors",
    "xent_head",
]
