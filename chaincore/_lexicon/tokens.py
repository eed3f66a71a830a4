"""How a model's tokens make words, and how a word is spelled in them.

A vocabulary shows its own convention:

    C A T | S          a boundary token comes between words
    ▁c at ▁s           SentencePiece marks a word's start, and <0xC3> is one byte
    Ġc at Ġs           so does byte-level BPE, which writes each byte as a character
    c ##at s           WordPiece marks the pieces that continue a word
    c@@ at, c at</w>   other BPEs mark whether a word goes on or ends

With none of these, as with phones or Chinese characters, each token is a word.
"""

import enum
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from chaincore._lexicon.characters import CharacterSet, is_unspaced
from chaincore._lexicon.folding import other_cases, without_punctuation
from chaincore._lexicon.symbols import SPACE, Symbol

Labels: TypeAlias = tuple[int, ...]  # a token's label is its place in the inventory plus 1

WORD_START = "\u2581"
BLANK_NAMES = ("<blk>", "<blank>", "<ctc_blank>", "<pad>", "[pad]", "<eps>")  # likeliest first
_MOST_SPELLINGS = 8
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SPECIAL = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")
_SILENT = re.compile(
    r"[<\[](/?s|blk|(ctc_)?blank|pad|eps(ilon)?|[sbe]os|sos/eos|cls|sep|mask|sil|unused-?\d+"
    r"|\|.*\|)[>\]]",
    re.IGNORECASE,
)
# Byte-level BPE writes a printable byte as itself, and the others, in order, from U+0100 on.
_PRINTABLE = (*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100))
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


class Role(enum.IntEnum):
    """What a token does to the word in progress. A word with no text is no word."""

    CONTINUES = 0  # joins it, or begins one if there is none
    STARTS = 1  # ends it, and begins the next
    ENDS = 2  # joins it, and ends it. A boundary token does so with no text
    ALONE = 3  # ends it, and is a whole word, such as <unk>
    SILENT = 4  # does nothing, such as <s>


class Piece(NamedTuple):
    text: bytes  # UTF-8 with no marks. It may be empty, or a part of a character
    role: Role


class TokenWord(NamedTuple):
    """A word that the tokens `first` to `stop - 1` of a sequence say."""

    text: str
    first: int
    stop: int


class TokenSet:
    """`pieces[label - 1]` says what each token adds to the text."""

    def __init__(self, tokens: Sequence[Symbol], word_boundary: Symbol | None) -> None:
        names = list(map(str, tokens))
        ordinary = _ordinary(names)
        to_bytes = _convention(ordinary)
        self.has_boundary = word_boundary in tokens or ("<0x20>" in names and not ordinary)
        self.has_marks = to_bytes is not None
        plain = Role.CONTINUES if self.parts_words else Role.ALONE
        self.pieces = tuple(
            Piece(b"", Role.ENDS) if token == word_boundary else _piece(name, to_bytes, plain)
            for token, name in zip(tokens, names, strict=True)
        )
        self._names = names

    @property
    def parts_words(self) -> bool:
        """Whether the tokens show where a word ends."""
        return self.has_boundary or self.has_marks

    def words(self, labels: Iterable[int]) -> list[TokenWord]:
        """The words of a sequence of tokens, which has no blanks and no repeats of CTC's."""
        groups: list[list[tuple[int, bytes]]] = [[]]
        for place, label in enumerate(labels):
            text, role = self.pieces[label - 1]
            if role in (Role.STARTS, Role.ALONE):
                groups.append([])
            if text:
                groups[-1].append((place, text))
            if role in (Role.ENDS, Role.ALONE):
                groups.append([])
        return [
            TokenWord(word, group[0][0], group[-1][0] + 1)
            for group in groups
            for word in b"".join(text for _, text in group).decode(errors="replace").split()
        ]

    def spellings(self, word: str) -> list[Labels]:
        """The shortest few ways to spell exactly this word, if any. They hold no boundary token."""
        if is_special(word):
            return [(self._by_name[word],)] if word in self._by_name else []
        text = "".join(map(str, self._characters.regroup(word))).encode(errors="replace")
        before, after = self._marks
        ways = self._cut(before + text + after) if text else []
        if text and before and is_unspaced(word[0]):  # a model need not mark where it starts
            ways += self._cut(text + after)
        return ways

    def unmarked(self, way: Labels) -> list[Labels]:
        """The shortest few ways to spell the same text with no mark of a word's start or end."""
        text = b"".join(self.pieces[label - 1].text for label in way)
        return self._cut(text) if text else []

    def nearest_spellings(self, word: str) -> list[Labels]:
        """As `spellings`, but if need be in the tokens' case, and without punctuation."""
        for form in without_punctuation(word, self.has_character):
            if ways := self.spellings(form):
                return ways
            if ways := [way for other in other_cases(form) for way in self.spellings(other)]:
                return ways
        return []

    def are_sentence(self, names: Sequence[str]) -> bool:
        """Whether all are tokens, with the mark of a word among them if the tokens have such."""
        labels = [self._by_name.get(name, 0) for name in names]
        if not all(labels):
            return False
        roles = {self.pieces[label - 1].role for label in labels}
        return not self.has_marks or not roles.isdisjoint((Role.STARTS, Role.ENDS))

    def has_character(self, character: str) -> bool:
        """Whether some token holds it whole."""
        return character in self._alphabet

    def _cut(self, text: bytes) -> list[Labels]:
        ways: list[list[Labels]] = [[()]]  # [n] spells the first n bytes
        for end in range(1, len(text) + 1):
            found = [
                (*way, label)
                for start in range(max(end - self._longest, 0), end)
                if (label := self._labels.get(text[start:end]))
                for way in ways[start]
            ]
            ways.append(sorted(found, key=len)[:_MOST_SPELLINGS])
        return ways[-1]

    @cached_property
    def _labels(self) -> dict[bytes, int]:
        """By each piece's text, with a space on the side where it parts words."""
        labels: dict[bytes, int] = {}
        for label, (name, (text, role)) in enumerate(zip(self._names, self.pieces, strict=True), 1):
            # A model falls back on bytes only for the characters that it lacks in either case.
            character = text.decode(errors="ignore")
            is_known = not self._by_name.keys().isdisjoint((character, character.swapcase()))
            is_unused = character and is_known and _BYTE.fullmatch(name)
            if not is_special(name) and not is_unused and (text or role == Role.STARTS):
                marked = b" " * (role == Role.STARTS) + text + b" " * (role == Role.ENDS)
                labels.setdefault(marked, label)
        return labels

    @cached_property
    def _marks(self) -> tuple[bytes, bytes]:
        """The space that a word's spelling has before it, and that after it."""
        if not self.has_marks:
            return b"", b""
        roles = Counter(role for text, role in self.pieces if text)
        return (b"", b" ") if roles[Role.ENDS] > roles[Role.STARTS] else (b" ", b"")

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._labels), default=0)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self._names, 1)}

    @cached_property
    def _alphabet(self) -> set[str]:
        return {character for text in self._labels for character in text.decode(errors="ignore")}

    @cached_property
    def _characters(self) -> CharacterSet:
        return CharacterSet(self._alphabet)


def usual_boundary(tokens: Collection[Symbol]) -> str | None:
    """The space or "|", if the tokens have one and do not mark words in another way."""
    if _convention(_ordinary(map(str, tokens))):
        return None
    return next((name for name in (" ", SPACE, "|") if name in tokens), None)


def is_special(name: str) -> bool:
    """Whether it is a name in brackets, such as <unk> or [noise], and not text."""
    return bool(_SPECIAL.fullmatch(name)) and not _BYTE.fullmatch(name)


def is_silent(name: str) -> bool:
    """Whether it is a name such as <s> or <pad>, which stands for no sound."""
    return bool(_SILENT.fullmatch(name))


def _ordinary(names: Iterable[str]) -> list[str]:
    return [name for name in names if not _SPECIAL.fullmatch(name)]


def _convention(names: Sequence[str]) -> Callable[[str], bytes] | None:
    """Gives a token's bytes, with a space where it parts words. None if the tokens have no mark."""

    def encoded(text: str) -> bytes:
        return text.encode(errors="replace")

    longer = [name for name in names if len(name) > 1]
    if any(WORD_START in name for name in names):
        return lambda name: encoded(name.replace(WORD_START, " "))
    if any(name[0] == "\u0120" for name in longer) and _BYTE_OF.keys() >= set("".join(names)):
        return lambda name: bytes(map(_BYTE_OF.__getitem__, name))
    if any(name.startswith("##") and name.strip("#") for name in longer):
        return lambda name: encoded(name[2:] if name[:2] == "##" and name[2:] else f" {name}")
    if any(name.endswith("@@") and name.strip("@") for name in longer):
        return lambda name: encoded(name[:-2] if name[-2:] == "@@" and name[:-2] else f"{name} ")
    if any(name.endswith("</w>") for name in longer):
        return lambda name: encoded(name.replace("</w>", " "))
    if any(name[0] == " " and name.strip() for name in longer):
        return encoded
    return None


def _piece(name: str, to_bytes: Callable[[str], bytes] | None, plain: Role) -> Piece:
    if byte := _BYTE.fullmatch(name):
        text, plain = bytes.fromhex(byte[1]), Role.CONTINUES
    elif name == SPACE:
        return Piece(b"", Role.ENDS)
    elif is_silent(name) or not name:
        return Piece(b"", Role.SILENT)
    elif is_special(name):
        return Piece(name.encode(errors="replace"), Role.ALONE)
    else:
        text = to_bytes(name) if to_bytes else name.encode(errors="replace")
    if text[:1] == b" " and not byte:
        return Piece(text.strip(), Role.ALONE if text[1:].endswith(b" ") else Role.STARTS)
    return Piece(text.strip(), Role.ENDS if text[-1:].isspace() else plain)
