"""How each sequence of a call fared."""

from enum import IntEnum


class Status(IntEnum):
    """Whether a sequence was scored, and if not, why. Results hold these as integers."""

    OK = 0
    """The sequence was scored, to the promised accuracy."""
    NON_FINITE_INPUT = 1
    """One of the sequence's outputs is NaN or +inf, or is -inf where outputs are clamped."""
    NO_PATH = 2
    """A graph has no path of the sequence's length."""
    INVALID_GRAPH = 3
    """The numerator has epsilon arcs."""
