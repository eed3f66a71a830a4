"""Reads tables of egs, or of bare numerator FSTs, as egs."""

from collections.abc import Generator, Iterable

from chaincore import FormatError, Fst, Supervision
from chaincore._tables import ChainExample, Source, Stream, read_any, read_table, with_key


def read_egs_or_fsts(sources: Iterable[Source]) -> Generator[ChainExample, None, None]:
    for source in sources:
        for key, eg in read_table(source, _read_eg_or_fst):
            yield with_key(key, eg)


def _read_eg_or_fst(stream: Stream) -> ChainExample:
    value = read_any(stream)
    if isinstance(value, Fst):
        return ChainExample("", {}, {}, {"output": Supervision([value])}, {})
    if not isinstance(value, ChainExample):
        raise FormatError(
            "expected an eg or an FST, found a matrix; the order is MODEL DEN_FST EGS"
        )
    return value
