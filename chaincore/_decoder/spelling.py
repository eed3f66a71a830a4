"""Between the words of a language model or a user, and the text that a model's tokens spell."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from chaincore._lexicon import Piece, Role, Symbol, TokenSet, is_punctuation, other_cases

_APOSTROPHES = "'\u2018\u2019"


@dataclass
class Spelling:
    """Its fields are stored with a decoder."""

    phones: list[Symbol]
    word_boundary: Symbol | None
    silence: Symbol | None
    case: str = ""  # "lower" or "upper", if the known words are in another case than the tokens

    @cached_property
    def tokens(self) -> TokenSet:
        return TokenSet(self.phones, self.word_boundary)

    @cached_property
    def pieces(self) -> list[Piece]:
        """Silence parts words, as a boundary does."""
        pieces = list(self.tokens.pieces)
        if self.silence is not None:
            pieces[self.phones.index(self.silence)] = Piece(b"", Role.ENDS)
        return pieces

    @cached_property
    def ids(self) -> dict[str, Symbol]:
        """The tokens that are integers, by their text."""
        return {str(phone): phone for phone in self.phones if isinstance(phone, int)}

    def text_of(self, word: str) -> str | None:
        """The word in the tokens' own case and characters, or None if they cannot spell it."""
        if word in self._whole:
            return word
        if self.ids or _is_bracketed(word):
            return None
        is_spelled = self._letters.issuperset
        if is_spelled(word):
            return word
        if word.isascii() and "\u0131" not in self._letters:  # Turkish has other rules
            if text := next(filter(is_spelled, (word.lower(), word.upper())), None):
                return text
        elif text := next(filter(is_spelled, other_cases(word)), None):
            return text
        # Few words get this far, where each takes fifty times as long.
        for labels in self.tokens.nearest_spellings(word):
            pieces = [self.pieces[label - 1] for label in labels]
            if self.tokens.parts_words or len(pieces) == 1 or self._are_letters(labels):
                return b"".join(piece.text for piece in pieces).decode(errors="replace")
        return None

    def spelled_parts(self, word: str) -> list[str]:
        """What lies between the punctuation that no token has, as in "Jean-Luc" or "end."."""
        if word.isalpha() or self.ids or _is_bracketed(word):
            return [word]
        has = self.tokens.has_character
        lacking = (c for c in word if is_punctuation(c) and not (has(c) or c in _APOSTROPHES))
        return word.translate(dict.fromkeys(map(ord, lacking), " ")).split() or [word]

    def is_token(self, text: str) -> bool:
        return text in self._whole

    def expect(self, words: Collection[str]) -> None:
        """Bytes spell either case, but a model says only that of its longer pieces."""
        longer = "".join(text for text in self._texts if len(text) > 1)
        if longer.islower() and 2 * sum(map(str.isupper, words)) > len(words):
            self.case = "upper"
        elif longer.isupper() and 2 * sum(map(str.islower, words)) > len(words):
            self.case = "lower"

    def take_case_of(self, texts: Mapping[str, str]) -> None:
        """Unknown words will be written as most of these {word: text} are."""
        changed = [
            word for word, text in texts.items() if word != text and word.lower() == text.lower()
        ]
        if 2 * len(changed) > len(texts):
            self.case = "upper" if 2 * sum(map(str.isupper, changed)) > len(changed) else "lower"

    def word_of(self, spelled: bytes) -> Symbol:
        """The word of a spelling that is not a known one's."""
        text = spelled.decode(errors="replace")
        if self.case and not _is_bracketed(text):
            text = text.upper() if self.case == "upper" else text.lower()
        return self.ids.get(text, unicodedata.normalize("NFC", text))

    @cached_property
    def _whole(self) -> set[str]:
        """The tokens that are words by themselves."""
        return {text.decode(errors="replace") for text, role in self.pieces if role == Role.ALONE}

    @cached_property
    def _letters(self) -> set[str]:
        if not self.tokens.parts_words:
            return {text for text in self._whole if len(text) == 1}
        letters = set(" ".join(self._texts))
        if self.case:  # of a letter's two forms, the model says only the other
            in_case = str.upper if self.case == "upper" else str.lower
            letters -= {in_case(letter) for letter in letters if in_case(letter) != letter}
        return letters

    @cached_property
    def _texts(self) -> list[str]:
        pairs = zip(self.phones, self.pieces, strict=True)  # a name in brackets is no text
        texts = (text for phone, (text, _) in pairs if str(phone)[:1] not in "<[")
        return [text.decode(errors="ignore") for text in texts]

    def _are_letters(self, labels: tuple[int, ...]) -> bool:
        return all(len(str(self.phones[label - 1])) == 1 for label in labels)


def _is_bracketed(word: str) -> bool:
    return word[0] + word[-1] in ("<>", "[]")
