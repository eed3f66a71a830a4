"""Tells what a file or folder holds, and describes FSTs, matrices and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from chaincore import Fst
from chaincore._files import MODEL, SINGLE_FST, SINGLE_MATRIX, identify, is_command
from chaincore._jobs.info.models import Facts, describe_folder, describe_model
from chaincore._tables import (
    ChainExample,
    Source,
    has_table_prefix,
    open_stream,
    read_any,
    read_table,
)
from chaincore.kaldi import read_matrix

_TEXT_FST_START = re.compile(rb"(\xef\xbb\xbf)?\s*(#[^\r\n]*[\r\n]\s*)*\d+[ \t]+\d")


def describe(file: str, allow_commands: bool) -> Facts:
    if Path(file).is_dir():
        return describe_folder(file, allow_commands)
    if (kind := _kind_of(file)) == MODEL:
        return describe_model(file)
    if kind == SINGLE_FST:
        return _describe_fst(Fst.read(file))
    if kind == SINGLE_MATRIX:
        return {"type": "matrix", **dict(_measure(read_matrix(file)))}
    if kind:
        raise ValueError(f"{file} is {kind}; info describes FSTs, matrices, tables and models")
    return _describe_table(Source.parse(file, allow_commands=allow_commands))


def _kind_of(file: str) -> str | None:
    """None for a table, and for what cannot be read twice."""
    if file == "-" or is_command(file) or has_table_prefix(file) or file.endswith(".scp"):
        return None
    if Path(file).is_fifo():
        return None
    with open_stream(file) as stream:
        start = stream.peek_bytes(4096)
    is_fst = file.endswith((".fst", ".fst.gz", ".fst.txt")) or _TEXT_FST_START.match(start)
    return identify(start) or (SINGLE_FST if is_fst else None)


def _describe_fst(fst: Fst) -> Facts:
    labels = fst.arcs["label"]
    return {
        "type": "FST",
        "states": fst.num_states,
        "arcs": fst.num_arcs,
        "start state": fst.start,
        "final states": len(fst.finals),
        "self-loops": np.count_nonzero(fst.arcs["src"] == fst.arcs["dst"]),
        "epsilon arcs": np.count_nonzero(labels == 0),
        "largest label": labels.max(initial=0),
        "distinct labels": len(np.unique(labels[labels != 0])),
    }


@dataclass
class _Spread:
    least: float = np.inf
    most: float = -np.inf
    total: float = 0

    def add(self, value: float) -> None:
        self.least, self.most = min(self.least, value), max(self.most, value)
        self.total += value

    def __str__(self) -> str:
        return f"{self.least:.7g}" + (f" to {self.most:.7g}" if self.most != self.least else "")


_SUMMED = ("rows", "states", "arcs", "sequences", "frames")


def _describe_table(source: Source) -> Facts:
    spreads: dict[str, _Spread] = defaultdict(_Spread)
    kinds: dict[str, None] = {}
    count, first_key = 0, "(none)"
    for key, value in tqdm(read_table(source, read_any), unit=" keys", disable=None, leave=False):
        count, first_key = count + 1, first_key if count else key
        kinds[_plural_of(value)] = None
        for name, measure in _measure(value):
            spreads[name].add(measure)
    return {
        "type": f"table of {' and '.join(kinds)}" if kinds else "empty table",
        "entries": count,
        "first key": first_key,
    } | {
        name: f"{spread}, {spread.total:.0f} in all" if name.endswith(_SUMMED) else spread
        for name, spread in spreads.items()
    }


def _plural_of(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return "FSTs" if isinstance(value, Fst) else "chain egs"
    return "matrices" if value.ndim == 2 else "vectors" if value.dtype.kind == "f" else "alignments"


def _measure(value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, Fst):
        yield from (("states", value.num_states), ("arcs", value.num_arcs))
    elif isinstance(value, ChainExample):
        for name, features in value.inputs.items():
            yield from ((f"{name}: length", features.shape[1]), (f"{name}: dim", features.shape[2]))
        for name, sup in value.supervisions.items():
            yield f"{name}: sequences", len(sup)
            yield from ((f"{name}: frames", len(value.output_times[name])) for _ in sup.weights)
            yield from ((f"{name}: weight", weight) for weight in sup.weights)
            yield from ((f"{name}: arcs", fst.num_arcs) for fst in sup.fsts)
            yield f"{name}: pdfs", value.num_pdfs[name]
    elif value.ndim == 1:
        yield "dim" if value.dtype.kind == "f" else "frames", len(value)
    else:
        yield from (("rows", value.shape[0]), ("columns", value.shape[1]))
