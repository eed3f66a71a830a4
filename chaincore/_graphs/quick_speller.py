"""Gives what `Speller.slots` does, but spells each distinct word or token only once."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from chaincore._lexicon import Slot, Speller, Transcript, WordCount, split_words

_Item = TypeVar("_Item")


def items_of(transcript: Any) -> Sequence[Any] | None:
    """A string's words, or the items of a list, an array or a tensor. None for anything else."""
    if isinstance(transcript, str):
        return transcript.split()
    items = transcript.tolist() if hasattr(transcript, "tolist") else transcript
    if not isinstance(items, list | tuple) or (items and isinstance(items[0], float)):
        return None  # 1.0 is no id, but a dictionary would take it for 1
    return items


class QuickSpeller(Generic[_Item]):
    """`convert` turns a slot into whatever the caller wants in its place."""

    def __init__(self, speller: Speller, convert: Callable[[Slot], _Item]) -> None:
        self._speller, self._convert = speller, convert
        self._edge, self._between = (
            [] if slot is None else [convert(slot)] for slot in speller.separators
        )
        has_phrases = any(" " in str(word) for word in speller.lexicon or ())
        lacks_boundary = speller.word_boundary is not None and not self._between
        # Where these are None, a word cannot be spelled without its neighbours.
        self._words: dict[Any, _Item] | None = None if has_phrases or lacks_boundary else {}
        self._list_items: dict[Any, _Item] | None = None if has_phrases else {}

    def slots(self, transcript: Transcript, count: WordCount) -> list[_Item]:
        is_text = isinstance(transcript, str)
        said = self._said(items_of(transcript), is_text, count)
        if said is None:
            return list(map(self._convert, self._speller.slots(transcript, count)))
        count.total += len(said)
        if self._between and (is_text or self._edge or self._speller.lexicon is not None):
            said, words = self._between * (2 * len(said) - 1), said
            said[::2] = words
        return self._edge + said + self._edge

    def _said(
        self, items: Sequence[Any] | None, is_text: bool, count: WordCount
    ) -> list[_Item] | None:
        """None leaves the whole transcript to the speller, which names any fault."""
        known = self._words if is_text else self._list_items
        if not items or known is None:
            return None
        try:
            try:
                return list(map(known.__getitem__, items))
            except KeyError:
                return [
                    known[item] if item in known else self._spell(item, is_text, known, count)
                    for item in items
                ]
        except (TypeError, ValueError):
            return None

    def _spell(self, item: Any, is_text: bool, known: dict[Any, _Item], count: WordCount) -> _Item:
        speller, own_count = self._speller, WordCount()
        if not is_text and speller.are_tokens(split_words([item])) != (speller.lexicon is None):
            raise ValueError("the other items tell whether this is a token or a word")
        spelled = speller.slots(item if is_text else [item], own_count)
        (slot,) = (self._convert(each) for each in spelled if each.word is not None)
        count.unknown.update(own_count.unknown)
        if not own_count.unknown:  # each use of an unknown word is counted
            known[item] = slot
        return slot
