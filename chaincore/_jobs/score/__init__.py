"""The work of `chaincore compute-prob`."""

from chaincore._jobs.score.inputs import Arguments, Inputs
from chaincore._jobs.score.run import Details, score_corpus
from chaincore._jobs.score.summary import FORMATS, format_totals

__all__ = ["FORMATS", "Arguments", "Details", "Inputs", "format_totals", "score_corpus"]
