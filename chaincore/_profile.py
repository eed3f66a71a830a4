"""What calls cost."""

from chaincore import _core
from chaincore._execution import this_thread


class Profile:
    """Measures the calls that this thread makes inside `with Profile() as profile:`.

    On a GPU it counts the NumPy API's calls, and leaves `seconds` at 0.
    """

    def __init__(self) -> None:
        self._counts = _core.Profile()

    def __enter__(self) -> "Profile":
        self._outer, this_thread.profile = this_thread.profile, self._counts
        return self

    def __exit__(self, *_: object) -> None:
        this_thread.profile = self._outer

    @property
    def seconds(self) -> dict[str, float]:
        """The time in each phase, summed over threads."""
        return dict(zip(_core.PHASE_NAMES, self._counts.seconds, strict=True))

    @property
    def scratch_bytes(self) -> int:
        """The most scratch memory that one call used."""
        return self._counts.scratch_bytes

    @property
    def redone_sequences(self) -> int:
        """How many denominators float32 did not suffice for, so that they took float64."""
        return self._counts.redone_sequences
