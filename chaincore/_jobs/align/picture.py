"""The picture of one utterance: its words and phones in time, as tall as their confidence."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from chaincore._corpus import Failure
from chaincore._extras import import_extra
from chaincore._files import Outputs
from chaincore._jobs import UsageError, printable, tell
from chaincore._jobs.align.job import Interval, TimedUtterance
from chaincore._jobs.align.reports import Report

_FORMATS = (".png", ".pdf", ".svg")
_SECONDS_A_ROW, _MOST_ROWS = 4, 6
_DOUBTFUL_SHARE = 0.5  # of the median word's confidence, whose scale depends on the model
_SURE_COLOUR, _DOUBTFUL_COLOUR, _WILDCARD_COLOUR = "#9ecae1", "#fd8d3c", "#d9d9d9"
_OUTLINE_COLOUR = "#6b7f8c"
_PHONE_BOTTOM, _PHONE_HEIGHT = -0.38, 0.3  # below the words, whose heights go from 0 to 1


class Picture(Report):
    """Of the utterance `key`, or else of the one with the lowest confidence."""

    def __init__(self, outputs: Outputs, path: Path, key: str | None) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise UsageError(f"--picture must end in {', '.join(_FORMATS)}, got {path}")
        import_extra("matplotlib", extra="plot")
        self._file = outputs.open(path)
        self._outputs, self._path, self._key = outputs, path, key
        self._chosen: TimedUtterance | None = None

    def add(self, utterance: TimedUtterance) -> None:
        if self._key in (None, utterance.key):
            self._chosen = min(self._chosen or utterance, utterance, key=_confidence)

    def finish(self, failures: Mapping[str, Failure]) -> None:
        if self._chosen is None:
            tell("warning", f"there is no picture, as {self._key} could not be aligned")
            self._outputs.discard(self._path)
            return
        style = self._path.suffix[1:].lower()
        matplotlib = import_extra("matplotlib", extra="plot")
        with (
            matplotlib.rc_context({"svg.fonttype": "none"}),  # the viewer's fonts show any script
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            draw(self._chosen).savefig(self._file, format=style, dpi=130)
        if style != "svg" and any("Glyph" in str(warning.message) for warning in caught):
            tell("warning", "the picture's font lacks some of the letters; an .svg shows them")


def draw(utterance: TimedUtterance) -> Any:
    """A matplotlib figure. Of a long utterance, it shows the part around the worst word."""
    duration, worst = utterance.end - utterance.start, utterance.worst_word
    num_rows = min(math.ceil(duration / _SECONDS_A_ROW), _MOST_ROWS)
    width = min(duration / num_rows, _SECONDS_A_ROW)
    shown = num_rows * width
    middle = worst.start if worst else utterance.start
    start = max(min(middle - shown / 2, utterance.end - shown), utterance.start)

    figure_class = import_extra("matplotlib.figure", extra="plot").Figure
    figure = figure_class(figsize=(13, 0.7 + 2 * num_rows), layout="constrained")
    panels = figure.subplots(num_rows, squeeze=False)[:, 0]
    for row, panel in enumerate(panels):
        _draw_row(panel, utterance, start + row * width, start + (row + 1) * width)
    panels[-1].set_xlabel("seconds (orange is below half the confidence of the median word)")
    title = utterance.key
    if worst:
        title += f": confidence {utterance.confidence:.2f}. The lowest is {worst.confidence:.2f}"
        title += f", for \u201c{worst.label}\u201d at {worst.start:.2f} s"
    figure.suptitle(printable(title), parse_math=False)
    return figure


def _draw_row(panel: Any, utterance: TimedUtterance, start: float, end: float) -> None:
    def visible(intervals: list[Interval]) -> list[Interval]:
        return [each for each in intervals if each.end > start and each.start < end]

    def write(interval: Interval, height: float, **style: Any) -> None:
        middle = (max(interval.start, start) + min(interval.end, end)) / 2
        panel.text(
            middle, height, printable(interval.label), ha="center", parse_math=False, **style
        )

    def box(interval: Interval, bottom: float, height: float, colour: str) -> None:
        place = {"x": interval.start, "width": interval.end - interval.start, "bottom": bottom}
        panel.bar(height=height * interval.confidence, align="edge", color=colour, **place)
        outline = colour if colour == _DOUBTFUL_COLOUR else _OUTLINE_COLOUR
        panel.bar(height=height, align="edge", fill=False, edgecolor=outline, **place)

    usual = median([word.confidence for word in utterance.judged_words] or [1])

    def colour_of(interval: Interval) -> str:
        return _DOUBTFUL_COLOUR if interval.confidence < _DOUBTFUL_SHARE * usual else _SURE_COLOUR

    for word in visible(utterance.words):
        box(word, 0, 1, colour_of(word) if word.is_judged else _WILDCARD_COLOUR)
        write(word, 1.04, va="bottom", fontsize=9)
    phones = visible(utterance.phones)
    is_crowded = phones and median(len(phone.label) for phone in phones) > 2
    for phone in phones:
        box(phone, _PHONE_BOTTOM, _PHONE_HEIGHT, colour_of(phone))
        write(phone, _PHONE_BOTTOM - 0.04, va="top", fontsize=7, rotation=90 if is_crowded else 0)
    panel.set(xlim=(start, end), ylim=(-0.85 if is_crowded else -0.62, 1.25), yticks=[0, 0.5, 1])
    panel.set_ylabel("confidence")
    panel.spines[["top", "right"]].set_visible(False)


def _confidence(utterance: TimedUtterance) -> float:
    return math.inf if utterance.confidence is None else utterance.confidence
