"""Draws docs/performance.svg from the first table of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
BAR = 0.38


def first_table(page: str) -> list[dict[str, str]]:
    lines = re.findall(r"(?m)(?:^\|.*\n)+", page)[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    rows = first_table(PAGE.read_text("utf-8"))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chaincore"})  # small and stable
    figure, axes = plt.subplots(figsize=(9, 7), layout="constrained")
    for index, column in enumerate(("One thread", "Two threads")):
        heights = np.arange(len(rows)) + (index - 0.5) * BAR
        ratios = [float(row[column].removesuffix("x")) for row in rows]
        axes.barh(heights, ratios, BAR, label=column)
    axes.set_yticks(range(len(rows)), [row["Work"] for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("Times faster than the peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
