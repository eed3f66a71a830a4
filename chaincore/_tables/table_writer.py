"""Writes a table to files, standard output or a command."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from chaincore._files import Name, Outputs, is_stream, open_output, open_outputs
from chaincore._tables.specifier import Destination

Encode = Callable[[Any, bool], bytes]  # (value, binary) -> what follows a key and its space
Write = Callable[[str, Any], None]

# Nothing marks the end of an archive and a pipe cannot be taken back, so a writer that fails
# sends half an entry: the reader then fails too, and does not take a part for the whole.
_BROKEN_ENTRY = b"unfinished-table \0B"
_LONGEST_KEY = 4096  # bytes; the longest word that Stream reads


def _encode_key(key: str) -> bytes:
    if not isinstance(key, str):
        raise TypeError(f"a key must be a string, got {key!r}")
    encoded = key.encode(errors="surrogateescape")
    if not encoded or min(encoded) <= ord(" "):
        raise ValueError(f"a key must be a word without spaces or control characters, got {key!r}")
    if len(encoded) > _LONGEST_KEY:
        raise ValueError(f"the key {key[:40]!r}... is past the limit of {_LONGEST_KEY} bytes")
    return encoded + b" "


@contextmanager
def open_table_writer(wspecifier: Name, encode: Encode) -> Iterator[Write]:
    """Gives `write(key, value)` for a table that is written by itself."""
    with open_outputs() as outputs:
        yield add_table(outputs, Destination.parse(wspecifier), encode)


def write_table(
    wspecifier: Name, items: Iterable[tuple[str, Any]] | Mapping[str, Any], encode: Encode
) -> None:
    with open_table_writer(wspecifier, encode) as write:
        for key, value in items.items() if isinstance(items, Mapping) else items:
            write(key, value)


def add_table(outputs: Outputs, destination: Destination, encode: Encode) -> Write:
    """Gives `write(key, value)` for a table that changes together with the other `outputs`."""
    archive = open_output(outputs, destination.archive)
    streams = []
    if is_stream(destination.archive):
        outputs.streams.enter_context(_broken_on_failure(archive))
        streams.append(archive)
    script = destination.script and open_output(outputs, destination.script)
    if destination.script and is_stream(destination.script):
        streams.append(script)
    size = 0

    def write(key: str, value: Any) -> None:
        nonlocal size
        head = _encode_key(key)
        try:
            body = encode(value, destination.binary)
        except ValueError as error:
            raise type(error)(f"entry {key!r}: {error}") from None
        archive.write(head)
        archive.write(body)
        if script:
            script.write(head + os.fsencode(f"{destination.archive}:{size + len(head)}\n"))
        size += len(head) + len(body)
        for stream in streams if destination.flushes else ():
            stream.flush()

    return write


@contextmanager
def _broken_on_failure(archive: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(OSError):
            archive.write(_BROKEN_ENTRY)
        raise
