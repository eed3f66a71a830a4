"""A graph from pdfs to words, with what its labels mean."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chaincore._errors import FormatError
from chaincore._fst import OpenFst, binary_form
from chaincore._lexicon import Symbol
from chaincore.decode._transducer import EPSILON, Transducer, parse_transducer, to_openfst

_LONGEST_EPSILON_PATH = 1000


@dataclass(frozen=True)
class SearchGraph:
    fst: OpenFst  # pdf + 1 in, and a word's label out
    words: Sequence[Symbol | None]  # by label; None where a label is not used
    num_pdfs: int
    joins_pieces: bool = False  # if so, `words` are pieces of text, and spaces in them part words

    @classmethod
    def checked(
        cls,
        transducer: Transducer,
        words: Sequence[Symbol | None],
        num_pdfs: int,
        joins_pieces: bool = False,
    ) -> SearchGraph:
        """For a graph from a file. The search checks nothing, so this raises FormatError."""
        if transducer.start < 0:
            raise FormatError("the graph is empty")
        if (largest := transducer.arcs["ilabel"].max(initial=0)) > num_pdfs:
            raise FormatError(f"the graph has the pdf {largest - 1}, but there are {num_pdfs} pdfs")
        olabels = transducer.arcs["olabel"]
        for label in np.unique(olabels[olabels != EPSILON]).tolist():
            if not 0 < label < len(words) or words[label] is None:
                raise FormatError(f"the graph has the word {label}, which the list of words lacks")
        _check_epsilon_cycles(transducer)
        return cls(to_openfst(transducer), words, num_pdfs, joins_pieces)

    @classmethod
    def from_stored(cls, fst: bytes, **labels: Any) -> SearchGraph:
        return cls.checked(parse_transducer(fst), **labels)

    def stored(self) -> dict[str, Any]:
        """The arguments of `from_stored`."""
        return {
            "fst": binary_form(self.fst),
            "words": list(self.words),
            "num_pdfs": self.num_pdfs,
            "joins_pieces": self.joins_pieces,
        }

    def words_of(self, labels: Sequence[int]) -> list[Symbol]:
        words = [word for label in labels if (word := self.words[label]) is not None]
        return [*"".join(map(str, words)).split()] if self.joins_pieces else words

    def may_give(self, word: str) -> bool:
        """False if no result can have this word."""
        return self._parts.issuperset(word) if self.joins_pieces else word in self._parts

    @cached_property
    def _parts(self) -> set[str]:
        """The characters of the pieces, or else the words."""
        text = " ".join(str(word) for word in self.words if word is not None)
        text = unicodedata.normalize("NFC", text)
        return set(text if self.joins_pieces else text.split())


def _check_epsilon_cycles(transducer: Transducer) -> None:
    """The search would never leave a cycle of negative cost that takes no frame."""
    is_epsilon = transducer.arcs["ilabel"] == EPSILON
    sources, arcs = transducer.sources[is_epsilon], transducer.arcs[is_epsilon]
    lowest = np.zeros(len(transducer.final_costs))  # the cost of any epsilon path into a state
    for _ in range(_LONGEST_EPSILON_PATH):
        costs = lowest[sources] + arcs["cost"]
        is_lower = costs < lowest[arcs["dst"]]
        if not is_lower.any():
            return
        np.minimum.at(lowest, arcs["dst"][is_lower], costs[is_lower])
    raise FormatError(
        "arcs that take no frame form a cycle of negative cost, "
        f"or a path past the limit of {_LONGEST_EPSILON_PATH} arcs"
    )
