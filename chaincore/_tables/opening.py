"""Opens an rxfilename as a stream of Kaldi's objects."""

from collections.abc import Iterator
from contextlib import contextmanager

from chaincore._errors import FormatError
from chaincore._files import Name, is_seekable, open_file, split_offset
from chaincore._tables.stream import Stream


@contextmanager
def open_stream(rxfilename: Name) -> Iterator[Stream]:
    path, offset = split_offset(rxfilename)
    with open_file(path) as file:
        stream = Stream(file)
        stream.seek(offset)
        yield stream


@contextmanager
def open_object(rxfilename: Name) -> Iterator[Stream]:
    """A stream at the start of one object, such as a model. Format errors gain their place."""
    with open_stream(rxfilename) as stream:
        try:
            stream.read_header()
            yield stream
            if not is_seekable(rxfilename):
                # An exit status or a gzip checksum comes only after the last byte.
                while rest := stream.peek_bytes(1 << 16):
                    stream.read_bytes(len(rest))
        except FormatError as error:
            raise type(error)(f"{rxfilename}, byte {stream.offset}: {error}") from None
