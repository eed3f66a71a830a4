"""The silence that a player puts in where a video's audio starts late or drops out."""

from typing import Any

from chaincore._errors import FormatError

_TIMED_CONTAINERS = ("mov", "matroska")
_SHORTEST_GAP = 0.25  # seconds; less may be an encoder's delay, or a clock's jitter
_MOST_SILENCE = 600  # seconds, in all


class Timeline:
    def __init__(self, container: Any) -> None:
        self._is_timed = container.format.name.split(",")[0] in _TIMED_CONTAINERS
        self._due = (container.start_time or 0) / 1e6  # the time of the next frame, in seconds
        self._silence = 0.0

    def gap_before(self, frame: Any) -> int:
        """How many samples are missing before this frame."""
        if not self._is_timed or frame.time is None:
            return 0
        gap, self._due = frame.time - self._due, frame.time + frame.samples / frame.sample_rate
        if gap < _SHORTEST_GAP:
            return 0
        self._silence += gap
        if self._silence > _MOST_SILENCE:
            raise FormatError(
                f"its timestamps leave out over {_MOST_SILENCE} s; extract the audio with "
                "`ffmpeg -af aresample=async=1:first_pts=0`, which fills the gaps"
            )
        return int(gap * frame.sample_rate + 0.5)
