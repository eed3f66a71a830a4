"""Reads Kaldi's chain egs."""

from collections.abc import Iterator
from typing import TypeVar

from chaincore._files import Name
from chaincore._tables.eg_parser import read_example
from chaincore._tables.example import ChainExample
from chaincore._tables.specifier import Source
from chaincore._tables.table_reader import read_table

Value = TypeVar("Value")


def read_egs(rspecifier: Name, *, allow_commands: bool = False) -> Iterator[ChainExample]:
    """Reads a table of chain egs, one entry at a time.

    Args:
        rspecifier: A file, or a specifier such as `ark:cegs.1.ark` or `scp:egs.scp`.
        allow_commands: Whether the lines of an scp file may run commands.

    Yields:
        A `ChainExample` for each entry. A merged supervision is split into its sequences.

    Raises:
        FormatError: If the table is damaged, or holds something else.
    """
    entries = read_table(Source.parse(rspecifier, allow_commands=allow_commands), read_example)
    return (with_key(key, eg) for key, eg in entries)


def with_key(key: str, value: Value) -> Value:
    """Completes a value that has just been read: an eg holds its key, but does not store it."""
    if isinstance(value, ChainExample):
        value.key = key
    return value
