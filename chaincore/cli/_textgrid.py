"""Praat's TextGrid, in its long text form."""

from collections.abc import Iterable, Iterator, Mapping

Tier = Iterable[tuple[float, float, str]]  # start, end and text, in order and with no overlap


def format_textgrid(start: float, end: float, tiers: Mapping[str, Tier]) -> str:
    """Times are in seconds. Praat allows no gaps in a tier, so they become empty intervals."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [*_extent("", start, end), "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, tier) in enumerate(tiers.items(), 1):
        intervals = list(_without_gaps(tier, start, end))
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(name)}",
            *_extent(" " * 8, start, end),
            f"        intervals: size = {len(intervals)}",
        ]
        for place, (first, last, text) in enumerate(intervals, 1):
            lines += [
                f"        intervals [{place}]:",
                *_extent(" " * 12, first, last),
                f"            text = {_quoted(text)}",
            ]
    return "\n".join(lines) + "\n"


def _without_gaps(tier: Tier, start: float, end: float) -> Iterator[tuple[float, float, str]]:
    for first, last, text in tier:
        if start < first:
            yield start, first, ""
        yield first, last, text
        start = last
    if start < end:
        yield start, end, ""


def _extent(indent: str, start: float, end: float) -> list[str]:
    return [f"{indent}xmin = {start:.6f}", f"{indent}xmax = {end:.6f}"]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
