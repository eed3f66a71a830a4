"""Which of the network's outputs say a phone, after a given phone.

Phones are named by their labels, as in `Speller`. The label 0 is the start of the utterance.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from chaincore._lexicon.symbols import Symbol
from chaincore._pickling import pickles_with_version

Pair: TypeAlias = tuple[int, int]  # (left label, label)
Unit: TypeAlias = tuple[int, int]  # (the pdf of a phone's first frame, that of its others)


@pickles_with_version
class Pdf(NamedTuple):
    """What one column of the network's output stands for.

    Attributes:
        role: "enter" (a phone's first frame) or "loop" (its other frames) in the chain topology,
            and "token" or "blank" in CTC's.
        phone: None for the blank. A Kaldi model's is given without its place in the word.
        left: a biphone's previous phone. It is None at the start of an utterance, for monophones,
            and for tied pdfs, which a Kaldi model's all are.
    """

    role: Literal["enter", "loop", "token", "blank"]
    phone: Symbol | None
    left: Symbol | None = None


class Units(ABC):
    """A phone that lasts n frames costs `(n - 1) * stay_cost + leave_cost`."""

    topology: Literal["chain", "ctc"]
    stay_cost: float
    leave_cost: float
    pdfs: tuple[Pdf, ...]
    blank: int | None = None  # its column
    is_biphone: bool = False

    @property
    def num_pdfs(self) -> int:
        return len(self.pdfs)

    @abstractmethod
    def pdfs_of(self, left: int, label: int) -> Unit:
        """Answers for every pair, whether the training text had it or not."""


class CtcUnits(Units):
    """The phones fill the columns in their order, around the blank's."""

    topology = "ctc"
    stay_cost = leave_cost = 0.0
    blank: int

    def __init__(self, phones: Sequence[Symbol], blank: int) -> None:
        if blank not in range(len(phones) + 1):
            raise ValueError(
                f"blank must be a column from 0 to {len(phones)}, as there are {len(phones)} "
                f"other tokens; got {blank}"
            )
        tokens = [Pdf("token", phone) for phone in phones]
        self.pdfs = (*tokens[:blank], Pdf("blank", None), *tokens[blank:])
        self.blank = blank

    def pdfs_of(self, left: int, label: int) -> Unit:
        column = label if label > self.blank else label - 1
        return column, column


class ChainUnits(Units):
    """`own` has the pairs with pdfs of their own. `shared[label - 1]` serves a phone's others."""

    topology = "chain"
    stay_cost = leave_cost = math.log(2)

    def __init__(
        self, pdfs: Sequence[Pdf], own: Mapping[Pair, Unit], shared: Sequence[Unit] = ()
    ) -> None:
        self.pdfs = tuple(pdfs)
        self.own = own
        self._shared = shared
        self.is_biphone = bool(own)

    @cached_property
    def shared(self) -> Sequence[Unit]:
        return self._shared

    def pdfs_of(self, left: int, label: int) -> Unit:
        return self.own.get((left, label)) or self.shared[label - 1]
