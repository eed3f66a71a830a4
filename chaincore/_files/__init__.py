"""Opens inputs, and writes outputs whole or not at all."""

from chaincore._files.atomic import FileName, Outputs, atomic_write, check_writable, open_outputs
from chaincore._files.draft import blaming
from chaincore._files.guard import (
    OverwriteError,
    guarded,
    is_standard_output_taken,
    listening_for_inputs,
    note_inputs,
)
from chaincore._files.gzip import Gunzipped, gunzip
from chaincore._files.input import is_seekable, open_file
from chaincore._files.kinds import MODEL, SINGLE_FST, SINGLE_MATRIX, identify, refuse_unreadable
from chaincore._files.names import (
    Name,
    anchor,
    file_id,
    is_command,
    is_output_command,
    split_offset,
)
from chaincore._files.output import is_stream, open_output
from chaincore._files.saved_folder import check_replaceable, replace_folder
from chaincore._files.signals import signals_postponed
from chaincore._files.text import csv_separator, read_lines, read_transcripts

__all__ = [
    "MODEL",
    "SINGLE_FST",
    "SINGLE_MATRIX",
    "FileName",
    "Gunzipped",
    "Name",
    "Outputs",
    "OverwriteError",
    "anchor",
    "atomic_write",
    "blaming",
    "check_replaceable",
    "check_writable",
    "csv_separator",
    "file_id",
    "guarded",
    "gunzip",
    "identify",
    "is_command",
    "is_output_command",
    "is_seekable",
    "is_standard_output_taken",
    "is_stream",
    "listening_for_inputs",
    "note_inputs",
    "open_file",
    "open_output",
    "open_outputs",
    "read_lines",
    "read_transcripts",
    "refuse_unreadable",
    "replace_folder",
    "signals_postponed",
    "split_offset",
]
