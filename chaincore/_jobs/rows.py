"""Reports with a row for each sequence or utterance."""

import codecs
import csv
from collections.abc import Callable, Iterable

from chaincore._files import Outputs, open_output

WriteRow = Callable[[Iterable[object]], None]


def add_rows(outputs: Outputs, path: str, heading: Iterable[str]) -> WriteRow:
    """Gives a function that writes one row: with commas in a .csv or .csv.gz file, else tabs."""
    rows = csv.writer(
        codecs.getwriter("utf-8")(open_output(outputs, path), "surrogateescape"),
        delimiter="," if path.lower().endswith((".csv", ".csv.gz")) else "\t",
        lineterminator="\n",
    )
    rows.writerow(heading)
    return rows.writerow


def text_cell(text: str) -> str:
    """A user's key or words, marked as text if a spreadsheet would take them for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
