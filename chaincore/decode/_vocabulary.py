"""The words that a decoder can recognise, and the phones of each."""

import warnings
from collections.abc import Sequence

from chaincore._errors import ChainWarning
from chaincore._files import FileName
from chaincore._lexicon import WORD_START, Speller, Symbol
from chaincore.decode._pronouncer import Labels, Pronouncer, ways_of

_MOST_NAMED = 10
_UNKNOWN = "<unk>"  # nearly every language model has it, and few lexicons


class Vocabulary:
    """A word's label is its place in `words` plus 1."""

    def __init__(self, speller: Speller, *, boundary_at_edges: bool) -> None:
        self.phones = speller.phones
        self.has_lexicon = speller.lexicon is not None
        self.words: list[Symbol] = []
        self.pronunciations: list[dict[Labels, float]] = []  # {phones: cost} for each word
        self.has_pieces = False  # whether `words` are only pieces of words
        self.at_edges, self.between_words = map(ways_of, speller.separators)
        self._has_boundary = () not in self.between_words
        if self._has_boundary and boundary_at_edges:
            self.at_edges = [(), *self.between_words]
        self._speller = speller
        self._pronouncer = Pronouncer(speller)
        self._labels: dict[str, int] = {}

    def add(self, text: str) -> int | None:
        """The word's label, or None if the word cannot be said."""
        if text not in self._labels and (entry := self._pronouncer.entry(text)):
            self._append(*entry)
            self._labels[text] = len(self.words)
        return self._labels.get(text)

    def add_lexicon(self) -> None:
        """All but the stand-ins for unknown words and pauses, which would fill every pause."""
        speller = self._speller
        for word, ways in (speller.lexicon or {}).items():
            is_unknown = word == speller.oov or str(word).lower() == _UNKNOWN
            if not is_unknown and ways != [(speller.silence,)]:
                self.add(str(word))

    def add_phones_as_words(self) -> None:
        """With neither a lexicon nor a language model, nothing else is known of the words."""
        self.has_pieces = self._pronouncer.parts_words
        for label, phone in enumerate(self.phones, 1):
            if (label,) not in self.between_words:
                word = str(phone).replace(WORD_START, " ") if self.has_pieces else phone
                self._append(word, {(label,): 0.0})
            elif self._has_boundary:
                self._append(" ", {(label,): 0.0})
        if self._has_boundary:  # it is now a piece like the others
            self.at_edges = self.between_words = [()]

    def report_dropped(self, dropped: Sequence[str], path: FileName) -> None:
        """Warns of a language model's words that cannot be said, and raises if none can."""
        dropped = [word for word in dropped if word.lower() != _UNKNOWN]
        if self.has_lexicon:
            reason = "are not in the lexicon"
        else:
            reason = "cannot be spelled with the graphs' characters, and there is no lexicon"
        named = ", ".join(f"{word!r:.60}" for word in dropped[:_MOST_NAMED])
        if len(dropped) > _MOST_NAMED:
            named += ", ..."
        others = (other for word in dropped[:1000] for other in (word.lower(), word.upper()))
        if other := next(filter(self._pronouncer.lexicon_words.__contains__, others), None):
            named += f". Case matters: the lexicon has {other!r}"
        if not self.words:
            why = f": its {len(dropped)} words {reason}: {named}" if dropped else ""
            raise ValueError(f"{path} has no word to recognise{why}")
        if dropped:
            warnings.warn(
                f"{path}: dropped {len(dropped)} of its {len(dropped) + len(self.words)} words, "
                f"which {reason}: {named}",
                ChainWarning,
                stacklevel=4,
            )

    def _append(self, word: Symbol, costs: dict[Labels, float]) -> None:
        self.words.append(word)
        self.pronunciations.append(costs)
