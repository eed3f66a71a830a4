"""The plainer forms of a written word: in another case, and without its punctuation."""

import unicodedata
from collections.abc import Callable

# Unicode calls these punctuation, but they are read aloud.
_SPOKEN_SIGNS = frozenset("#%&@\u00a7\u2030")
_STRAIGHT = str.maketrans("\u2019\u2018\u02bc`\u00b4\u2010\u2011", "'''''--")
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


def is_punctuation(character: str) -> bool:
    """Whether it is written and not said."""
    category = unicodedata.category(character)
    return (category[0] == "P" or category == "Cf") and character not in _SPOKEN_SIGNS


def straightened(word: str) -> str:
    """With the keyboard's apostrophe and hyphen."""
    return word.translate(_STRAIGHT)


def without_punctuation(word: str, is_known: Callable[[str], bool]) -> list[str]:
    """The word with the punctuation that is known, with that only inside it, and with none."""
    known = "".join(c if is_known(c) else straightened(c) for c in word)
    known = "".join(c for c in known if is_known(c) or not is_punctuation(c))
    signs = "".join(filter(is_punctuation, known))
    forms = (known, known.strip(signs), "".join(c for c in known if c not in signs))
    return list(filter(None, dict.fromkeys(forms)))
