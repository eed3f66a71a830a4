"""Reads a table from first entry to last, whatever its values are."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from chaincore._errors import FormatError
from chaincore._files import identify
from chaincore._tables.opening import open_stream
from chaincore._tables.script import Fetcher, Value, read_script
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream

# Few, since a pipe must bring them before its first entry can be given out.
_TELLING_BYTES = 8


def read_archive(
    source: Source, read_value: Callable[[Stream], Value]
) -> Iterator[tuple[str, int, Value]]:
    """(key, offset, value) for each entry. The offset is the one that an scp file would give."""
    with ExitStack() as stack:
        key, offset, inside, kind = None, 0, False, None
        try:
            stream = stack.enter_context(open_stream(source.rxfilename))
            kind = identify(stream.peek_bytes(_TELLING_BYTES))
            while (next_key := stream.read_key()) is not None:
                key, offset, inside = next_key, stream.offset, True
                stream.read_header()
                value = read_value(stream)
                yield key, offset, value
                offset, inside, kind = stream.offset, False, None
        except FormatError as error:
            if kind:
                raise FormatError(f"{source} is {kind}, and not a table") from None
            entry = "" if key is None else f"{'' if inside else 'after '}entry {key!r} at "
            raise type(error)(f"{source}, {entry}offset {offset}: {error}") from None


def read_table(
    source: Source, read_value: Callable[[Stream], Value]
) -> Iterator[tuple[str, Value]]:
    if not source.is_script:
        for key, _, value in read_archive(source, read_value):
            yield key, value
        return
    with closing(Fetcher()) as fetcher:
        for key, location in read_script(source):
            yield key, fetcher.fetch(key, location, read_value)
