"""The words and phrases that one call favours."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from chaincore import _core
from chaincore._align import usual_lead
from chaincore._arrays import Floats, as_float32
from chaincore._decoder.search_graph import SearchGraph, sequence_parts
from chaincore._decoder.vocabulary import name_some
from chaincore._lexicon import Symbol, as_symbols, is_unspaced, other_cases

Phrase: TypeAlias = Symbol | Sequence[Symbol]

_LONGEST_PAID = 12  # characters; a longer word would earn enough to be heard where it is not
_MOST_PAID_A_TOKEN = 3  # likewise: a whole word may be one piece, which one frame can say
_ADVANCED_SHARE_OF_BEAM = 0.5
_FULL_LEAD = 16  # of the best output over the median, as a CTC model has it
_Key: TypeAlias = int | str  # a word of the graph, or a text that its tokens spell


class HotWords:
    """`problem` names the phrases that are left out, or that will seldom be heard."""

    def __init__(self, graph: SearchGraph, phrases: Iterable[Phrase] | None) -> None:
        if isinstance(phrases, str | bytes):
            raise TypeError(f"hotwords must be a list of words or phrases, not {phrases!r:.60}")
        self._graph = graph
        numbers: dict[_Key, int] = {}
        kept, dropped, count = [], [], 0
        for phrase in () if phrases is None else phrases:
            words = as_symbols(phrase if isinstance(phrase, Iterable) else [phrase])
            if not words:
                continue
            count += 1
            if not (readings := self._readings(list(map(str, words)))):
                dropped.append(phrase)
            kept += [[numbers.setdefault(key, len(numbers)) for key in keys] for keys in readings]
        problems = self._describe_dropped(dropped, count), self._describe_unparted(numbers)
        self.problem = "; ".join(filter(None, problems))
        spellings = [(way, hot) for hot, key in enumerate(numbers) for way in self._spellings(key)]
        self._lengths = np.array(list(map(self._paid_length, numbers)), np.float32)
        self._parts = {
            "graph_words": np.array([-1 if isinstance(k, str) else k for k in numbers], np.int32),
            **sequence_parts("spellings", [way for way, _ in spellings]),
            "spelled": np.array([hot for _, hot in spellings], np.int32),
            **sequence_parts("phrases", kept),
        }
        self._compiled: dict[tuple[float, float], _core.HotWords] = {}

    def pay(self, outputs: Floats, acoustic_scale: float) -> float:
        """What a character earns. For CTC, 1 against the language model and 1 against the outputs.

        A chain model's (frames, pdfs) outputs may be so flat that either would pay for a word
        anywhere, so it gets a share of both.
        """
        lead = _FULL_LEAD
        if self._graph.blank is None and len(self._lengths) and len(outputs):
            lead = round(min(max(usual_lead(outputs), 1), _FULL_LEAD))  # so that few are compiled
        return (1 + acoustic_scale) * lead / _FULL_LEAD

    def compiled(self, pay: float, beam: float) -> _core.HotWords:
        if (pay, beam) not in self._compiled:
            weights = {
                "bonuses": as_float32(self._lengths.astype(float) * pay),
                "most_advance": beam * _ADVANCED_SHARE_OF_BEAM,
            }
            self._compiled[pay, beam] = _core.HotWords(self._parts | weights)
        return self._compiled[pay, beam]

    def _describe_dropped(self, dropped: list[Phrase], count: int) -> str:
        if not dropped:
            return ""
        if self._graph.joins_pieces:
            return "this decoder was saved by the first release; build it again to use hot words"
        return (
            f"the decoder cannot say {len(dropped)} of the {count} hot "
            f"words or phrases: {name_some(dropped)}"
        )

    def _describe_unparted(self, keys: Iterable[_Key]) -> str:
        unspaced = [key for key in keys if isinstance(key, str) and is_unspaced(key[0])]
        graph = self._graph
        if not (unspaced and graph.ngrams is None and graph.is_open and graph.joins_tokens):
            return ""
        return (
            "with no language model to part the words, these hot words count only where the "
            f"network puts a space on both sides of them: {name_some(unspaced)}"
        )

    def _paid_length(self, key: _Key) -> int:
        text = key if isinstance(key, str) else str(self._graph.words[key])
        ways = self._marked_spellings(key) if isinstance(key, str) else self._spellings(key)
        return min(len(text), _LONGEST_PAID, *(_MOST_PAID_A_TOKEN * len(way) for way in ways))

    def _marked_spellings(self, text: str) -> Sequence[Sequence[int]]:
        """Empty unless the tokens are pieces that mark words."""
        spelling = self._graph.spelling
        return spelling.tokens.spellings(text) if spelling and spelling.tokens.has_marks else []

    def _readings(self, words: list[str]) -> list[list[_Key]]:
        """Where no token is a hyphen, "Jean-Luc" may be said as one word or as two."""
        spelling = self._graph.spelling
        parts = (
            [part for word in words for part in spelling.spelled_parts(word)] if spelling else []
        )
        ways = [words, parts] if len(parts) > len(words) else [words]
        return list(filter(None, map(self._keys_of, ways)))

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
            is_one = graph.joins_tokens or graph.spelling.is_token(text)
            keys += [text] if is_one or self._marked_spellings(text) else list(text)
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
