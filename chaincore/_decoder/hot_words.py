"""The words and phrases that one call favours."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from chaincore import _core
from chaincore._arrays import as_float32
from chaincore._decoder.search_graph import SearchGraph, sequence_parts
from chaincore._decoder.vocabulary import name_some
from chaincore._lexicon import Symbol, as_symbols, other_cases

Phrase: TypeAlias = Symbol | Sequence[Symbol]

_LONGEST_PAID = 12  # characters; a longer word would earn enough to be heard where it is not
_ADVANCED_SHARE_OF_BEAM = 0.5
_Key: TypeAlias = int | str  # a word of the graph, or a text that its tokens spell


class HotWords:
    """`problem` names the phrases that the graph cannot say, which are left out."""

    def __init__(self, graph: SearchGraph, phrases: Iterable[Phrase] | None) -> None:
        if isinstance(phrases, str | bytes):
            raise TypeError(f"hotwords must be a list of words or phrases, not {phrases!r:.60}")
        self._graph = graph
        numbers: dict[_Key, int] = {}
        kept, dropped = [], []
        for phrase in () if phrases is None else phrases:
            words = as_symbols(phrase if isinstance(phrase, Iterable) else [phrase])
            if (keys := self._keys_of(list(map(str, words)))) is None:
                dropped.append(phrase)
            elif keys:
                kept.append([numbers.setdefault(key, len(numbers)) for key in keys])
        self.problem = ""
        if dropped:
            self.problem = (
                f"the decoder cannot say {len(dropped)} of the {len(dropped) + len(kept)} hot "
                f"words or phrases: {name_some(dropped)}"
            )
        spellings = [(way, hot) for hot, key in enumerate(numbers) for way in self._spellings(key)]
        texts = (key if isinstance(key, str) else str(graph.words[key]) for key in numbers)
        self._lengths = np.array([min(len(text), _LONGEST_PAID) for text in texts], np.float32)
        self._parts = {
            "graph_words": np.array([-1 if isinstance(k, str) else k for k in numbers], np.int32),
            **sequence_parts("spellings", [way for way, _ in spellings]),
            "spelled": np.array([hot for _, hot in spellings], np.int32),
            **sequence_parts("phrases", kept),
        }
        self._compiled: dict[tuple[float, float], _core.HotWords] = {}

    def compiled(self, acoustic_scale: float, beam: float) -> _core.HotWords:
        """Each character earns 1 against the language model, and 1 against the outputs."""
        if (acoustic_scale, beam) not in self._compiled:
            weights = {
                "bonuses": as_float32(self._lengths.astype(float) * (1 + acoustic_scale)),
                "most_advance": beam * _ADVANCED_SHARE_OF_BEAM,
            }
            self._compiled[acoustic_scale, beam] = _core.HotWords(self._parts | weights)
        return self._compiled[acoustic_scale, beam]

    def _keys_of(self, words: list[str]) -> list[_Key] | None:
        graph, keys = self._graph, list[_Key]()
        if graph.joins_pieces:
            return None
        if graph.spelling is None:
            if len(words) > 1 and (whole := self._number_of(" ".join(words))) is not None:
                return [whole]
            numbers = list(map(self._number_of, words))
            return None if None in numbers else [n for n in numbers if n is not None]
        for word in words:
            text = graph.spelling.text_of(word)
            if text is None or not (graph.is_open or self._number_of(word) is not None):
                return None
            keys += [text] if graph.joins_tokens or graph.spelling.is_token(text) else list(text)
        return keys

    def _number_of(self, word: str) -> int | None:
        numbers = self._graph.numbers
        forms = (word, *other_cases(word), word.capitalize())
        return next((numbers[form] for form in forms if form in numbers), None)

    def _spellings(self, key: _Key) -> list[Sequence[int]]:
        if isinstance(key, str):
            return [key.encode()]
        if self._graph.kind == "fst":
            return []
        parts = self._graph.parts
        first, end = parts["pronounced"].searchsorted(np.array([key, key + 1], np.int32))
        offsets, labels = parts["pronunciations_offsets"], parts["pronunciations"]
        return [labels[offsets[way] : offsets[way + 1]].tolist() for way in range(first, end)]
