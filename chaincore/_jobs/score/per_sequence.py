"""The --per-sequence report of compute-prob."""

from collections.abc import Callable

from chaincore import Status
from chaincore._files import Outputs
from chaincore._jobs import add_rows, text_cell
from chaincore._jobs.score.scoring import SequenceScore

_HEADING = "key", "frames", "numerator", "denominator", "objective", "status"


def add_per_sequence(outputs: Outputs, path: str) -> Callable[[SequenceScore], None]:
    write = add_rows(outputs, path, _HEADING)
    return lambda score: write(_cells(score))


def _cells(score: SequenceScore) -> list[object]:
    per_frame = (score.numerator - score.denominator) / score.frames
    objective = f"{per_frame:.9g}" if score.status == Status.OK else ""
    logprobs = f"{score.numerator:.9g}", f"{score.denominator:.9g}"
    return [text_cell(score.key), score.frames, *logprobs, objective, score.status.name]
