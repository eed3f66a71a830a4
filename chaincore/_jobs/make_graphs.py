"""The job of make-graphs: from Kaldi's text and lexicon to a folder of graphs."""

from pathlib import Path
from typing import Any

from chaincore._files import read_transcripts
from chaincore._graphs import GraphCompiler, check_graphs_replaceable
from chaincore._jobs.messages import UsageError
from chaincore._lexicon import read_lexicon


def write_graphs(
    text: Path,
    folder: Path,
    *,
    units: str | None,
    encoding: str,
    lexicon_encoding: str | None,
    **options: Any,
) -> str:
    """Returns a line that describes the graphs. `options` are those of `GraphCompiler.estimate`."""
    if units and options["lexicon"]:
        raise UsageError("give either --lexicon or --units, not both")
    check_graphs_replaceable(folder)
    transcripts: dict[str, Any] = read_transcripts(text, encoding=encoding)
    if options["lexicon"]:
        options["lexicon"] = read_lexicon(options["lexicon"], encoding=lexicon_encoding or encoding)
    if units in ("tokens", "ids"):
        transcripts = _as_fields(transcripts, are_ids=units == "ids")
    if units == "ids" and options["silence"]:
        options["silence"] = _id(options["silence"], "--silence")
    graphs = GraphCompiler.estimate(transcripts, **options)
    graphs.save(folder)
    den = graphs.denominator_fst
    return (
        f"{folder}: {len(graphs.phones)} phones, {graphs.num_pdfs} pdfs; "
        f"den.fst has {den.num_states} states and {den.num_arcs} arcs"
    )


def _as_fields(transcripts: dict[str, str], *, are_ids: bool) -> dict[str, list[str | int]]:
    """Equal fields share one object, so that millions of them take little memory."""
    symbols: dict[str, str | int] = {}
    rows = {}
    for key, line in transcripts.items():
        fields = line.split()
        for field in [field for field in fields if field not in symbols]:
            symbols[field] = _id(field, f"utterance {key!r}") if are_ids else field
        rows[key] = list(map(symbols.__getitem__, fields))
    return rows


def _id(field: str, place: str) -> int:
    if not field.isdecimal():
        raise ValueError(f"{place}: expected an integer id, got {field!r}")
    return int(field)
