"""The plainer forms of a written word: in another case, and without its punctuation."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

from chaincore._lexicon.characters import is_unspaced

# Unicode calls these punctuation, but they are read aloud.
_SPOKEN_SIGNS = frozenset("#%&@\u00a7\u2030")
_STRAIGHT = str.maketrans("\u2019\u2018\u02bc`\u00b4\u2010\u2011", "'''''--")
_ACCENTS = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")
_MOST_KEPT_SIGNS = 2  # at either end of a word of a lexicon
# Turkish pairs the dotted letters, and the dotless ones. Python's own rules pair I with i.
_TURKISH_LOWER = str.maketrans("\u0130I", "i\u0131")
_TURKISH_UPPER = str.maketrans("i", "\u0130")


def other_cases(word: str) -> list[str]:
    forms = (
        word.replace("\u0130", "i").lower(),
        word.upper(),
        word.translate(_TURKISH_LOWER).lower(),
        word.translate(_TURKISH_UPPER).upper(),
    )
    return [form for form in dict.fromkeys(forms) if form != word]


def key(word: str) -> str:
    """What two words share if they differ only in case, or in the shape of an apostrophe."""
    return straightened(word).casefold()


def without_accents(word: str) -> str:
    """Only Latin letters lose theirs: in other scripts a mark may be a sound of its own."""
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", word)))


def is_punctuation(character: str) -> bool:
    """Whether it is written and not said."""
    category = unicodedata.category(character)
    return (category[0] == "P" or category == "Cf") and character not in _SPOKEN_SIGNS


def is_punctuated(word: str, bare: str) -> bool:
    """Whether it is `bare`, perhaps with punctuation around it."""
    before, found, after = word.partition(bare)
    return bool(found) and all(map(is_punctuation, before + after))


def is_read_out(character: str) -> bool:
    """Whether it is a digit or a sign, which stands for a word."""
    return unicodedata.category(straightened(character))[0] in "NS" or character in _SPOKEN_SIGNS


def straightened(word: str) -> str:
    """With the keyboard's apostrophe and hyphen."""
    return word.translate(_STRAIGHT)


def without_punctuation(word: str, is_known: Callable[[str], bool]) -> list[str]:
    """With the punctuation that is known, with that only inside, and with only apostrophes."""
    known = "".join(c if is_known(c) else straightened(c) for c in word)
    known = "".join(c for c in known if is_known(c) or not is_punctuation(c))
    signs = "".join(filter(is_punctuation, known))
    inner = known.strip(signs)
    forms = (known, inner, "".join(c for c in inner if c == "'" or c not in signs))
    return list(filter(None, dict.fromkeys(forms)))


def trimmed(word: str) -> list[str]:
    """The word with less and less of the punctuation at its ends, and then with none at all."""
    text = straightened(word)
    signs = "".join(filter(is_punctuation, text))
    first, stop = len(text) - len(text.lstrip(signs)), len(text.rstrip(signs))
    kept = range(_MOST_KEPT_SIGNS + 1)
    forms = [text[max(first - before, 0) : stop + after] for before in kept for after in kept]
    bare = "".join(c for c in text if c not in signs or (c == "'" and c in text[first:stop]))
    return list(dict.fromkeys([*sorted(forms, key=len, reverse=True), bare])) if stop else []


def signs_apart(word: str) -> list[str]:
    """Each sign of punctuation, each character of a script with no spaces, and the rest between."""
    return "".join(f" {c} " if is_punctuation(c) or is_unspaced(c) else c for c in word).split()


def parts(word: str) -> list[str]:
    """What lies between its hyphens, dashes and stops. It is empty if the word is not said."""

    def is_break(character: str) -> bool:
        return is_punctuation(character) and character not in "'\u00ad\u200c\u200d"

    groups = ("".join(group) for _, group in groupby(straightened(word), is_break))
    return [group for group in groups if not all(map(is_punctuation, group))]
