"""The work of the commands and the writers of their reports, with no command line.

Each command has a folder or a file here. This door has what they share.
"""

from chaincore._jobs.graphs_argument import GraphsArgument
from chaincore._jobs.messages import (
    MOST_NAMES,
    UsageError,
    count_of,
    printable,
    tell,
    tell_failures,
)
from chaincore._jobs.rows import WriteRow, add_rows, text_cell
from chaincore._jobs.sources import (
    find_model,
    is_audio,
    is_audio_file,
    is_data_folder,
    open_chain_model,
    open_corpus,
    open_data,
)
from chaincore._jobs.texts import is_prose_file, read_texts
from chaincore._jobs.times import ctm_lines, find_frame_shift, one_field

__all__ = [
    "MOST_NAMES",
    "GraphsArgument",
    "UsageError",
    "WriteRow",
    "add_rows",
    "count_of",
    "ctm_lines",
    "find_frame_shift",
    "find_model",
    "is_audio",
    "is_audio_file",
    "is_data_folder",
    "is_prose_file",
    "one_field",
    "open_chain_model",
    "open_corpus",
    "open_data",
    "printable",
    "read_texts",
    "tell",
    "tell_failures",
    "text_cell",
]
