"""Which of a network's outputs an eg or an utterance is scored with.

Kaldi's chain2 scripts give a network the head `output-LANG` for each language, and leave `output`
as an untrained dummy. An eg's key names its language, as in `utt-1?lang=french`.
"""

from collections.abc import Collection, Iterable

DEFAULT_LANGUAGE = "default"


def language_of(key: str) -> str | None:
    """The value of `lang` in the query that ends the key, if there is one."""
    _, mark, query = key.rpartition("?")
    values = (field[5:] for field in query.split("&") if field.startswith("lang="))
    return next(values, None) if mark else None


def joint_query(keys: Iterable[str]) -> str:
    """The query for a minibatch of these keys. No network has a head for a mix of languages."""
    languages = {language_of(key) for key in keys}
    if languages == {None}:
        return ""
    return "?lang=" + "+".join(sorted({language or DEFAULT_LANGUAGE for language in languages}))


def node_for(heads: Collection[str], name: str, language: str | None) -> str:
    """The output node for a supervision's name, or for that name with "-xent"."""
    head = choose_head(heads, name.removesuffix("-xent"), language)
    return xent_head(heads, head) if name.endswith("-xent") else head


def choose_head(heads: Collection[str], name: str, language: str | None = None) -> str:
    """The output node for a supervision called `name`, which the network may lack."""
    if name != "output":
        return name
    if (head := f"output-{language or DEFAULT_LANGUAGE}") in heads:
        return head
    # Once training is over, the default language's head may have been renamed to `output`.
    has_languages = not set(heads) <= {"output", "output-xent"}
    return head if has_languages and language not in (None, DEFAULT_LANGUAGE) else name


def xent_head(heads: Collection[str], head: str) -> str:
    """The cross-entropy branch of a head. Renaming the default head leaves its branch's name."""
    default = f"output-{DEFAULT_LANGUAGE}"
    was_renamed = head == "output" and default not in heads and f"{default}-xent" in heads
    return f"{default if was_renamed else head}-xent"
