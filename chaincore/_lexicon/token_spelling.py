"""Spells ordinary text in a CTC model's tokens, for a user who has no lexicon."""

import unicodedata
from collections.abc import Iterable

from chaincore._lexicon.tokens import WORD_START

_MOST_SPELLINGS = 8
# Unicode calls these punctuation, but they are read aloud.
_SPOKEN_SIGNS = frozenset("#%&@\u00a7\u2030")

Spelling = tuple[str, ...]


class TokenSpeller:
    """Follows the vocabulary's case, and leaves out the punctuation that it lacks."""

    def __init__(self, tokens: Iterable[object]) -> None:
        self._tokens = {token for token in tokens if isinstance(token, str)}
        self._longest = max(map(len, self._tokens), default=0)
        self._characters = {c for token in self._tokens if token[:1] not in "<[" for c in token}
        marks_words = any(token.startswith(WORD_START) for token in self._tokens)
        self._prefix = WORD_START if marks_words else ""

    def spellings(self, word: str) -> list[Spelling]:
        """The ways with the fewest tokens, among which the outputs will choose.

        Gives none for a word that is all punctuation. Raises ValueError if a token is missing.
        """
        word = unicodedata.normalize("NFC", word)
        if word in self._tokens and len(word) > 1 and word[0] in "<[":
            return [(word,)]  # such as <unk> or [noise]
        text = "".join(self._in_vocabulary(character, word) for character in word)
        if not text:
            return []
        text = self._prefix + text
        ways: list[list[Spelling]] = [[()]]  # [n] spells the first n characters
        for end in range(1, len(text) + 1):
            found = [
                (*way, text[start:end])
                for start in range(max(end - self._longest, 0), end)
                if text[start:end] in self._tokens
                for way in ways[start]
            ]
            ways.append(sorted(found, key=len)[:_MOST_SPELLINGS])
        if not ways[-1]:
            raise ValueError(f"the tokens cannot spell {word!r}")
        return ways[-1]

    def _in_vocabulary(self, character: str, word: str) -> str:
        plain = "'" if character == "\u2019" else character
        for form in (character, plain, character.upper(), character.lower()):
            for candidate in (form, unicodedata.normalize("NFD", form)):
                if self._characters.issuperset(candidate):
                    return candidate
        category = unicodedata.category(character)
        if (category.startswith("P") or category == "Cf") and character not in _SPOKEN_SIGNS:
            return ""
        raise ValueError(
            f"no token has the {character!r} of {word!r}; write the word as it is said"
        )
