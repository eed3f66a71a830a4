"""Matches a word's characters to phones that Unicode composes otherwise.

The composed form of U+095C is two characters, and that of "e" with a combining accent is one.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from chaincore._lexicon.symbols import Symbol

# Thai and Lao, Burmese, Khmer, the kana, and Chinese characters.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)


def is_unspaced(character: str) -> bool:
    """Whether its script is written with no spaces between words."""
    return bool(_UNSPACED.match(character))


class CharacterSet:
    def __init__(self, phones: Iterable[Symbol]) -> None:
        self._phones = {phone for phone in phones if isinstance(phone, str)}
        self._by_parts = {unicodedata.normalize("NFD", phone): phone for phone in self._phones}

    def regroup(self, characters: Sequence[Symbol]) -> Sequence[Symbol]:
        """The characters as they are, but for the letters that only another grouping can spell."""
        if self._phones.issuperset(characters):
            return characters
        letters: list[list[str]] = []  # each with the marks that follow it
        for character in map(str, characters):
            if letters and unicodedata.category(character[0]).startswith("M"):
                letters[-1].append(character)
            else:
                letters.append([character])
        return [phone for letter in letters for phone in self._spell(letter)]

    def _spell(self, letter: list[str]) -> list[str]:
        if self._phones.issuperset(letter):
            return letter
        rest, phones = unicodedata.normalize("NFD", "".join(letter)), []
        while rest:
            size = next((n for n in range(len(rest), 0, -1) if rest[:n] in self._by_parts), 0)
            if size == 0:
                return letter
            phones.append(self._by_parts[rest[:size]])
            rest = rest[size:]
        return phones
