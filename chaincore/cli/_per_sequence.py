"""The --per-sequence report."""

import codecs
import csv
from collections.abc import Callable
from typing import NamedTuple

from chaincore import Status
from chaincore._atomic import Outputs
from chaincore.kaldi._output import open_output


class SequenceScore(NamedTuple):
    key: str
    frames: int
    numerator: float
    denominator: float
    status: Status


def add_per_sequence(outputs: Outputs, path: str) -> Callable[[SequenceScore], None]:
    """Gives a function that writes one row: with commas if `path` ends in .csv, else tabs."""
    rows = csv.writer(
        codecs.getwriter("utf-8")(open_output(outputs, path), "surrogateescape"),
        delimiter="," if path.lower().endswith(".csv") else "\t",
        lineterminator="\n",
    )
    rows.writerow(["key", "frames", "numerator", "denominator", "objective", "status"])
    return lambda score: rows.writerow(_cells(score))


def _cells(score: SequenceScore) -> list[object]:
    # A spreadsheet would take such a key for a formula.
    key = f"'{score.key}" if score.key.startswith(("=", "+", "-", "@")) else score.key
    per_frame = (score.numerator - score.denominator) / score.frames
    objective = f"{per_frame:.9g}" if score.status == Status.OK else ""
    logprobs = f"{score.numerator:.9g}", f"{score.denominator:.9g}"
    return [key, score.frames, *logprobs, objective, score.status.name]
