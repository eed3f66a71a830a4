"""Tables of FSTs, and FSTs inside other objects."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from chaincore._errors import FormatError, TruncatedError
from chaincore._files import Name
from chaincore._fst import Fst, parse_binary_fst
from chaincore._tables.specifier import Source
from chaincore._tables.stream import Stream
from chaincore._tables.table_reader import read_table
from chaincore._tables.table_writer import write_table

FST_FIRST_BYTE = b"\xd6"
# Fewer than in a file of its own, as one eg may hold any number of FSTs.
_MOST_UNUSED_STATES = 1 << 12


def read_fsts(rspecifier: Name, *, allow_commands: bool = False) -> Iterator[tuple[str, Fst]]:
    """Reads a table of FSTs, one entry at a time.

    Args:
        rspecifier: A file, or a specifier such as `ark:num.fsts` or `scp:fst.scp`.
        allow_commands: Whether the lines of an scp file may run commands.

    Yields:
        (key, `Fst`). Output labels are dropped.

    Raises:
        FormatError: If the table is damaged, or holds something else.
    """
    return read_table(Source.parse(rspecifier, allow_commands=allow_commands), read_fst)


def write_fsts(wspecifier: Name, items: Iterable[tuple[str, Any]] | Mapping[str, Any]) -> None:
    """Writes a table of FSTs, as acceptors.

    Args:
        wspecifier: A file, or a specifier such as `ark,t:-` or `ark,scp:a.ark,a.scp`.
        items: (key, anything that `Fst.read` takes) pairs, or a mapping.

    Raises:
        ValueError: If a key has a space in it, or a value is no FST. No file is changed then.
    """
    write_table(wspecifier, items, _encode_fst)


def read_fst(stream: Stream) -> Fst:
    if stream.peek_bytes(1) == FST_FIRST_BYTE:
        return stream.parse_with(parse_binary_fst)
    if not stream.peek_bytes(1):
        raise TruncatedError("the data is cut short: expected an FST")
    if stream.binary or stream.read_line().strip():
        raise FormatError("expected an FST: OpenFst's binary form, or text from the next line on")
    return _read_text_fst(stream)


def _read_text_fst(stream: Stream) -> Fst:
    text = bytearray()
    try:
        while line := stream.read_line().strip():
            text += line + b"\n"
    except TruncatedError:
        raise TruncatedError("the data is cut short: an empty line must end a text FST") from None
    fst = Fst.read(text, acceptor=False) if text else Fst.from_arcs([], {}, start=-1)
    if fst.num_states > len(text) + _MOST_UNUSED_STATES:
        raise FormatError(
            f"state {fst.num_states - 1} is far beyond what {fst.num_arcs} arcs can reach; "
            "number the states from 0"
        )
    return fst


def _encode_fst(fst_like: Any, binary: bool) -> bytes:
    fst = Fst.read(fst_like)
    if binary:
        return fst.to_bytes()
    if fst.start < 0:
        return b"\n\n"
    lines = [
        (src, f"{src}\t{dst}\t{label}\t{label}\t{cost:.9g}\n")
        for src, dst, label, cost in fst.arcs.tolist()
    ]
    lines += [(state, f"{state}\t{cost:.9g}\n") for state, cost in fst.finals.items()]
    unmentioned = set(range(fst.num_states)).difference(state for state, _ in lines)
    lines += [(state, f"{state}\tInfinity\n") for state in unmentioned]
    # The first line names the start state.
    lines.sort(key=lambda line: (line[0] != fst.start, line[0]))
    return f"\n{''.join(text for _, text in lines)}\n".encode()
