"""What compute-prob has counted so far."""

from dataclasses import dataclass, field

from chaincore import ChainScorer, Status
from chaincore._corpus import Failure


@dataclass
class Tally:
    """The totals, and the keys of all that went wrong."""

    scorer: ChainScorer
    num_egs: int = 0
    failed: list[tuple[str, Status]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unscored: dict[str, Failure] = field(default_factory=dict)  # utterances of a data folder
    remarks: set[str] = field(default_factory=set)
    # A small batch may be positive by chance, so this is told only if the sum is positive too.
    positive_objective: str = ""
    like_without_failures: float = 0.0

    def merge(self, other: "Tally") -> None:
        self.scorer.merge(other.scorer)
        self.num_egs += other.num_egs
        self.failed += other.failed
        self.missing += other.missing
        self.skipped += other.skipped
        self.unscored |= other.unscored
        self.remarks |= other.remarks
        self.positive_objective = self.positive_objective or other.positive_objective
        self.like_without_failures += other.like_without_failures

    def warnings(self) -> list[str]:
        is_positive = self.positive_objective and self.like_without_failures > 0
        return sorted(self.remarks) + ([self.positive_objective] if is_positive else [])
