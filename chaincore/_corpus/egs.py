"""Reads tables of egs, or of bare numerator FSTs, as egs."""

from collections.abc import Generator, Iterable

from chaincore import FormatError, Fst, Supervision
from chaincore.kaldi._egs import with_key
from chaincore.kaldi._example import ChainExample
from chaincore.kaldi._specifier import Source
from chaincore.kaldi._stream import Stream
from chaincore.kaldi._table import read_any
from chaincore.kaldi._table_reader import read_table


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
