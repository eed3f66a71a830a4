"""The part of a recording that an utterance is, and Kaldi's file `segments`, which lists such."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from chaincore._errors import FormatError
from chaincore._files import read_lines

# Times are rounded, so Kaldi lets a segment end this many seconds after its recording.
_MOST_OVERSHOOT = 0.5


class Span(NamedTuple):
    """A part of a recording, in seconds. With no `end` it runs to the recording's end."""

    recording: str
    location: str  # what wav.scp says: a path, perhaps with an offset, or a command
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def samples(self, rate: int) -> slice:
        last = None if self.end is None else int(self.end * rate + 0.5)
        return slice(int(self.start * rate + 0.5), last)

    def check_within(self, seconds: float) -> None:
        end = seconds if self.end is None else self.end
        if self.start > seconds or end > seconds + _MOST_OVERSHOOT:
            raise FormatError(
                f"it has {seconds:g} s, but the segment is {self.start:g} to {end:g} s"
            )


def read_segments(path: Path, locations: Mapping[str, str]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    for number, line in read_lines(path, "utf-8"):
        key, *fields = line.split()
        try:
            if key in spans:
                raise ValueError(f"the utterance id {key!r} is used twice")
            spans[key] = _parse_span(fields, locations)
        except ValueError as error:
            raise FormatError(f"{path}, line {number}: {error}, in {line[:80]!r}") from None
    return spans


def _parse_span(fields: list[str], locations: Mapping[str, str]) -> Span:
    try:
        recording, start, end, *rest = fields[0], float(fields[1]), float(fields[2]), *fields[3:]
    except (IndexError, ValueError):
        raise ValueError("expected UTTERANCE RECORDING START END, with times like 1.25") from None
    if len(rest) > 1 or (rest and not rest[0].isdecimal()):
        raise ValueError("expected only a channel's number after the times")
    if not (0 <= start < 1e9 and (start < end < 1e9 or end == -1)):
        raise ValueError("expected a start of 0 or more, and a later end or -1")
    if recording not in locations:
        raise ValueError(f"wav.scp has no recording {recording!r}")
    channel = int(rest[0]) if rest else None
    return Span(recording, locations[recording], start, None if end == -1 else end, channel)
