"""The work of `chaincore plot`: an experiment's training curves, from its logs."""

import math
import re
from pathlib import Path
from typing import Any

from chaincore._extras import import_extra
from chaincore._jobs import count_of, tell

_LOG_NAME = re.compile(
    r"(?:compute_prob|diagnostic)_(train|valid|heldout)\.(\d+|final|combined)\.log"
)
# The chain2 scripts take their diagnostics from the trainer, which has the second wording.
_FIGURE = re.compile(
    r"Overall (?:log-probability|average objective function) for '([^']+)' is "
    r"(-?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)) .*frame"
)
_COLOURS = {"train": "tab:blue", "valid": "tab:orange", "heldout": "tab:orange"}

# [output name][train or valid][iteration, or "final"]
Curves = dict[str, dict[str, dict[int | str, float]]]


def _logs(directory: Path) -> list[Path]:
    for folder in directory, directory / "log":
        if logs := sorted([*folder.glob("compute_prob_*.log"), *folder.glob("diagnostic_*.log")]):
            return logs
    return []


def read_curves(directory: Path) -> Curves:
    curves: Curves = {}
    unfinished = []
    for path in _logs(directory):
        if not (match := _LOG_NAME.fullmatch(path.name)):
            continue
        iteration = int(match[2]) if match[2].isdigit() else "final"
        figures = _FIGURE.findall(path.read_text("utf-8", "replace"))
        for name, figure in figures:
            curves.setdefault(name, {}).setdefault(match[1], {})[iteration] = float(figure)
        if not figures:
            unfinished.append(path.name)
    if not curves:
        raise ValueError(
            f"{directory} has no compute_prob_{{train,valid}}.N.log or "
            "diagnostic_{train,heldout}.N.log with an overall figure"
        )
    if unfinished:
        tell("warning", f"no figure in {count_of(len(unfinished), 'log')}: {', '.join(unfinished)}")
    return curves


def draw(curves: Curves) -> Any:
    """A matplotlib figure with one panel for each output."""
    figure_class = import_extra("matplotlib.figure", extra="plot").Figure
    figure = figure_class(figsize=(8, 0.6 + 2.8 * len(curves)), layout="constrained")
    panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for panel, name in zip(panels, sorted(curves), strict=True):
        for subset, points in curves[name].items():
            iterations = sorted(i for i in points if isinstance(i, int))
            figures = [points[i] for i in iterations]
            marker = "." if len(iterations) < 50 else None
            panel.plot(iterations, figures, color=_COLOURS[subset], marker=marker, label=subset)
            if "final" in points:
                label = f"{subset}, final model: {points['final']:.4g}"
                panel.axhline(points["final"], color=_COLOURS[subset], linestyle=":", label=label)
        _leave_out_iteration_0(panel, curves[name])
        panel.set_title(name, parse_math=False)
        panel.set_ylabel("log-probability per frame")
        panel.grid(alpha=0.3)
        panel.legend(loc="lower right")
    panels[-1].set_xlabel("iteration")
    panels[-1].xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return figure


def _leave_out_iteration_0(panel: Any, curves: dict[str, dict[int | str, float]]) -> None:
    """An untrained model's figure may be so far below the rest that they would look flat.

    Then the axis is fitted to the rest, and the legend gives the figure.
    """
    later = [y for points in curves.values() for i, y in points.items() if i and math.isfinite(y)]
    if len(set(later)) < 2:
        return
    low, high = min(later), max(later)
    margin = 0.05 * (high - low)
    starts = {subset: points[0] for subset, points in curves.items() if 0 in points}
    if all(low - 5 * margin <= start <= high + 5 * margin for start in starts.values()):
        return
    panel.set_ylim(low - margin, high + margin)
    for line in panel.lines:
        if (subset := line.get_label()) in starts:
            line.set_label(f"{subset}, from {starts[subset]:.4g} at iteration 0")
