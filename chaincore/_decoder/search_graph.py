"""One of the core's graphs, with what its words mean, and the form in which it is stored."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, TypeAlias

import numpy as np

from chaincore import _core
from chaincore._arrays import Ints
from chaincore._decoder.spelling import Spelling
from chaincore._errors import FormatError
from chaincore._fst import Fst
from chaincore._lexicon import Symbol

# Arrays and numbers, by the names under which src/python/decode.cc looks for them.
Parts: TypeAlias = dict[str, Any]

CONTINUES, BEGINS, ENDS = 1, 2, 4  # the core's bits for how a token joins its neighbours
_FST_PARTS = ("arcs", "final_costs", "arc_words")


class SearchGraph:
    """`kind` is "lexicon", "spelling" or "fst". Raises ValueError if the parts do not fit."""

    def __init__(
        self,
        kind: str,
        parts: Parts,
        words: Sequence[Symbol | None],
        ngrams: _core.NgramModel | None = None,
        spelling: Spelling | None = None,
        joins_pieces: bool = False,
    ) -> None:
        if len(words) != len(parts["word_costs"]):
            raise ValueError(f"the graph has {len(parts['word_costs'])} words, not {len(words)}")
        if spelling and len(spelling.pieces) != len(parts["joins"]):
            raise ValueError("the tokens do not fit the graph")
        self.compiled = _core.SearchGraph(kind, parts, ngrams)
        # An FST may be huge, and the core can give it back.
        self.parts = {name: part for name, part in parts.items() if name not in _FST_PARTS}
        self.kind, self.words, self.ngrams, self.spelling = kind, words, ngrams, spelling
        self.joins_pieces = joins_pieces  # if so, `words` are pieces, and spaces part the words

    @classmethod
    def of_fst(
        cls,
        fst: Fst,
        words: Sequence[Symbol | None],
        pdfs: Ints,
        sounds: Ints,
        roles: Ints | None = None,
        joins_pieces: bool = False,
    ) -> SearchGraph:
        """`pdfs` and `roles` are by input label. Raises FormatError."""
        is_word = np.array([True, *(word is not None for word in words[1:]), False])
        is_known = is_word[np.clip(fst.output_labels, -1, len(is_word) - 1)]
        if not is_known.all():
            label = fst.output_labels[is_known.argmin()]
            raise FormatError(f"the graph has the word {label}, which the list of words lacks")
        parts = {
            "start": fst.start,
            "arcs": fst.arcs,
            "final_costs": fst.final_costs,
            "arc_words": np.ascontiguousarray(fst.output_labels),
            "pdfs": pdfs,
            "roles": np.zeros_like(pdfs) if roles is None else roles,
            "sounds": sounds,
            "model_words": np.zeros(len(words), np.int32),
            "word_costs": np.zeros(len(words), np.float32),
        }
        try:
            return cls("fst", parts, words, joins_pieces=joins_pieces)
        except ValueError as error:
            raise FormatError(error) from None

    @classmethod
    def from_version_1(
        cls, fst: bytes, words: Sequence[Symbol | None], num_pdfs: int, joins_pieces: bool
    ) -> SearchGraph:
        """The first release stored every decoder as an FST from pdf + 1 to words."""
        graph = Fst.read(fst, keep_output_labels=True)
        if (largest := graph.arcs["label"].max(initial=0)) > num_pdfs:
            raise FormatError(f"the graph has the pdf {largest - 1}, but there are {num_pdfs} pdfs")
        pdfs = np.arange(-1, num_pdfs, dtype=np.int32)
        return cls.of_fst(graph, words, pdfs, pdfs[1:] + 1, joins_pieces=joins_pieces)

    @classmethod
    def from_stored(cls, description: dict[str, Any], parts: Parts) -> SearchGraph:
        kind, spelling = description["kind"], description["spelling"]
        if (kind == "spelling") != (spelling is not None):
            raise ValueError("the graph's kind does not fit its description")
        return cls(
            kind,
            {name: part for name, part in parts.items() if name != "ngrams"},
            description["words"],
            _core.NgramModel(parts["ngrams"]) if "ngrams" in parts else None,
            None if spelling is None else Spelling(**spelling),
            bool(description["joins_pieces"]),
        )

    def stored(self) -> tuple[dict[str, Any], Parts]:
        """The arguments of `from_stored`: what JSON can hold, and what an .npz file can."""
        description = {
            "kind": self.kind,
            "words": list(self.words),
            "spelling": asdict(self.spelling) if self.spelling else None,
            "joins_pieces": self.joins_pieces,
        }
        parts = dict(self.parts)
        if self.ngrams:
            parts["ngrams"] = self.ngrams.ngrams()
        if self.kind == "fst":
            _, arcs, final_costs, *words = self.compiled.transducer()
            values = arcs, final_costs, words[0] if words else np.empty(0, np.int32)
            parts.update(zip(_FST_PARTS, values, strict=True))
        return description, parts

    @property
    def num_pdfs(self) -> int:
        return len(self.parts["sounds"])

    @property
    def blank(self) -> int | None:
        """CTC's column for it, if the graph tells."""
        return blank if (blank := int(self.parts.get("blank", -1))) >= 0 else None

    @property
    def is_open(self) -> bool:
        """Whether any spelling is a word."""
        return self.spelling is not None and bool(self.parts["word_costs"][0] < np.inf)

    @cached_property
    def joins_tokens(self) -> bool:
        """Whether a spelled word may have several tokens."""
        has_text = np.diff(self.parts["texts_offsets"]) > 0
        return bool((self.parts["joins"][has_text] & CONTINUES).any())

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The words' numbers, by their text."""
        texts = ((str(word), n) for n, word in enumerate(self.words) if word is not None)
        return {unicodedata.normalize("NFC", text): number for text, number in texts}

    def may_give(self, word: str) -> bool:
        """False if no result can have this word."""
        if self.joins_pieces:
            return self._characters.issuperset(word)
        if word in self.numbers or not (self.spelling and self.is_open):
            return word in self.numbers or word in self._words_of_phrases
        text = self.spelling.text_of(word)
        return text is not None and str(self.spelling.word_of(text.encode())) == word

    @cached_property
    def _characters(self) -> set[str]:
        return set("".join(self.numbers))

    @cached_property
    def _words_of_phrases(self) -> set[str]:
        return {word for text in self.numbers if " " in text for word in text.split()}


def sequence_parts(name: str, sequences: Sequence[Sequence[int]]) -> Parts:
    """The core's `Sequences`: all the symbols in one array, and where each sequence starts."""
    return {
        name: np.fromiter(chain.from_iterable(sequences), np.int32),
        f"{name}_offsets": np.fromiter(accumulate(map(len, sequences), initial=0), np.int32),
    }
