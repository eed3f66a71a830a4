"""The choices that shape a set of graphs."""

import numbers
from dataclasses import dataclass

TOPOLOGIES = ("chain", "ctc")
CONTEXTS = ("biphone", "monophone")


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    topology: str
    context: str
    order: int = 4
    no_prune_order: int = 3
    num_extra_lm_states: int = 1000
    smoothing: float = 0.0
    max_ngrams: int | None = None

    def __post_init__(self) -> None:
        for name, choices in (("topology", TOPOLOGIES), ("context", CONTEXTS)):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}")
        for name, least in (("order", 1), ("no_prune_order", 2), ("num_extra_lm_states", 0)):
            object.__setattr__(self, name, as_integer(name, getattr(self, name), least))
        if self.topology == "ctc":
            object.__setattr__(self, "context", "monophone")
        object.__setattr__(self, "smoothing", float(self.smoothing))
        if self.smoothing != 0 and not 1e-9 <= self.smoothing <= 1e9:
            raise ValueError(f"smoothing must be 0, or from 1e-9 to 1e9, got {self.smoothing}")
        if self.max_ngrams is not None:
            object.__setattr__(self, "max_ngrams", as_integer("max_ngrams", self.max_ngrams, 0))
            self._check_backs_off()

    def _check_backs_off(self) -> None:
        if self.order != 2:
            raise ValueError(
                f"max_ngrams makes a back-off bigram, so it needs order=2, got order={self.order}"
            )
        if self.context != "monophone":
            raise ValueError(
                "max_ngrams needs context='monophone' or topology='ctc': a biphone's pdfs depend "
                "on the phone before it, which backing off forgets"
            )
        if self.smoothing:
            raise ValueError(
                "max_ngrams gives every transcript a path already, so smoothing must be 0, "
                f"got {self.smoothing}"
            )


def as_integer(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of {least} or more, got {value!r}")
    return int(value)
