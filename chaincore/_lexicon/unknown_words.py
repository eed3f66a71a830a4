"""Tells which words `oov`, or the aligner's wildcard, has stood in for."""

import warnings
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from chaincore._errors import ChainWarning
from chaincore._lexicon.symbols import Symbol

_MOST_NAMED = 10


@dataclass
class WordCount:
    total: int = 0
    unknown: Counter[Symbol] = field(default_factory=Counter)

    @property
    def is_mostly_unknown(self) -> bool:
        return 2 * self.unknown.total() > self.total

    def report(self, lexicon: Container[Symbol], oov: Symbol | None, stacklevel: int = 3) -> None:
        """By default, points at the line that called the caller.

        Some unknown words are what `oov` is for, so only a majority is a ChainWarning.
        """
        if not self.unknown:
            return
        commonest = self.unknown.most_common(_MOST_NAMED)
        fate = f"are not in the lexicon, and {oov!r} stands in for them"
        if oov is None:
            fate = "cannot be spelled, and take whatever is said at their place"
        message = (
            f"{self.unknown.total()} of {self.total} words ({len(self.unknown)} distinct) {fate}. "
            "The commonest: " + ", ".join(f"{word!r:.60} ({count})" for word, count in commonest)
        )
        names = [word for word, _ in commonest if isinstance(word, str)]
        if cased := [other for w in names for other in (w.lower(), w.upper()) if other in lexicon]:
            message += f". Case matters: the lexicon has {cased[0]!r}"
        category = ChainWarning if self.is_mostly_unknown else UserWarning
        warnings.warn(message, category, stacklevel=stacklevel)
