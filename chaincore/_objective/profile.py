"""What calls cost."""

from chaincore import _core
from chaincore._objective.execution import this_thread


class Profile:
    """Measures the time and memory of the calls that this thread makes inside a `with` block.

    On a GPU it counts only the NumPy API's calls, and leaves `seconds` at 0.

    Example:
        ```python
        with cc.Profile() as profile:
            cc.compute_chain_objf_and_deriv(opts, den, sup, nnet_output)
        print(profile.seconds)
        ```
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
        """The time spent in each phase, summed over threads.

        The keys are "emissions", "forward", "backward" and "output" for the denominator's scaled
        passes, "exact_redo" for the denominators that were computed in logs, and "numerator".
        """
        return dict(zip(_core.PHASE_NAMES, self._counts.seconds, strict=True))

    @property
    def scratch_bytes(self) -> int:
        """The most scratch memory that any one call used, in bytes."""
        return self._counts.scratch_bytes

    @property
    def redone_sequences(self) -> int:
        """How many sequences had their denominator computed in float64, and not in float32."""
        return self._counts.redone_sequences
