"""A word's phones, with how likely the word is to be said so."""

from collections.abc import Iterable, Sequence

from chaincore._lexicon.symbols import Symbol, as_symbols
from chaincore._pickling import State, contents_of, with_version

# A product of smaller shares could round to 0, and leave a way of saying a word with no path.
_LEAST_SHARE = 1e-10


class Pronunciation(tuple[Symbol, ...]):
    """A tuple of phones with a `probability`, for a lexicon: `Pronunciation("DH IY", 0.25)`.

    The probability is above 0 and at most 1, which is that of a plain tuple. Only its ratio to
    those of the word's other pronunciations matters. Comparisons look at the phones alone.
    """

    _probability: float

    def __new__(cls, phones: str | Iterable[Symbol], probability: float = 1.0) -> "Pronunciation":
        if not 0 < probability <= 1:
            raise ValueError(f"a probability must be above 0 and at most 1, got {probability!r}")
        self = super().__new__(cls, as_symbols(phones) if isinstance(phones, str) else phones)
        self._probability = float(probability)
        return self

    @property
    def probability(self) -> float:
        """As it was given, or as the lexicon file has it."""
        return self._probability

    def __repr__(self) -> str:
        return f"Pronunciation({tuple(self)!r}, {self.probability!r})"

    def __getstate__(self) -> State:
        return with_version({"probability": self.probability})

    def __setstate__(self, state: State) -> None:
        self._probability = contents_of(state, self)["probability"]


def probability_of(phones: object) -> float:
    return phones.probability if isinstance(phones, Pronunciation) else 1.0


def shares(pronunciations: Sequence[Sequence[Symbol]]) -> list[float]:
    """How often a word is said in each of its ways. They add up to 1."""
    probabilities = list(map(probability_of, pronunciations))
    total = sum(probabilities)
    return [max(probability / total, _LEAST_SHARE) for probability in probabilities]
