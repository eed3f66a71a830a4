"""The words that a model's HCLr.fst can say, as a lexicon."""

import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from chaincore._errors import ChainWarning, FormatError
from chaincore._files import read_lines
from chaincore._fst import Fst, read_symbol_tables
from chaincore._graphs.hclr import Hclr
from chaincore._lexicon import Symbol


class HclrLexicon(Mapping[Symbol, list[tuple[Symbol, ...]]]):
    """It may have half a million words, so a word's phones are listed when it is looked up."""

    def __init__(self, graph: Hclr, phones: Sequence[Symbol], silence: int | None) -> None:
        paths, names = graph.pronunciations(), _word_names(graph.path)
        self._parents, self._phones, self._leaves = paths.parents, paths.phones, paths.leaves
        self._names, self._silence = dict(enumerate(phones, 1)), silence
        # The paths of the word with the index n are `_borders[n]` to `_borders[n + 1]`.
        firsts = np.flatnonzero(np.diff(paths.words, prepend=0))
        self._borders = np.append(firsts, len(paths.words))
        is_spoken = np.maximum.reduceat(paths.leaves, firsts) > 0  # #0 has no phones
        self._indices: dict[Symbol, int] = {
            unicodedata.normalize("NFC", names[label]): index
            for index, label in zip(
                np.flatnonzero(is_spoken).tolist(),
                paths.words[firsts[is_spoken]].tolist(),
                strict=True,
            )
            if label in names
        }
        if not self._indices:
            raise FormatError(f"{graph.path} can say none of the model's words")

    def __getitem__(self, word: Symbol) -> list[tuple[Symbol, ...]]:
        index = self._indices[word]
        leaves = self._leaves[self._borders[index] : self._borders[index + 1]]
        ways = set(map(self._labels_to, leaves.tolist())) - {()}
        return [
            tuple(map(self._names.__getitem__, way))
            for way in sorted(ways)
            if not (way[-1] == self._silence and way[:-1] in ways)
        ]

    def _labels_to(self, node: int) -> tuple[int, ...]:
        labels, parent_of, phone_of = [], self._parents.item, self._phones.item
        while node:
            labels.append(phone_of(node))
            node = parent_of(node)
        return tuple(reversed(labels))

    def __contains__(self, word: object) -> bool:
        return word in self._indices

    def __iter__(self) -> Iterator[Symbol]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


def _word_names(hclr: Path) -> Mapping[int, str]:
    """The word of each output label of HCLr.fst.

    Those labels are numbered anew for the lookahead, and Gr.fst takes them as its input. Its output
    labels are those of the word list, which is in its header, or else in words.txt. An `ngram` FST
    has one label for both sides. Any other may map the one numbering to the other.
    """
    grammar = hclr.with_name("Gr.fst")
    if not grammar.exists():
        warnings.warn(
            f"{grammar} is missing, so words.txt is taken to number the words as HCLr.fst does",
            ChainWarning,
            stacklevel=6,
        )
        return _read_words(hclr.with_name("words.txt"))
    names = read_symbol_tables(grammar).output or _read_words(hclr.with_name("words.txt"))
    with grammar.open("rb") as file:
        if file.read(13).endswith(b"ngram"):
            return names
    fst = Fst.read(grammar, keep_output_labels=True)
    has_word = (fst.arcs["label"] > 0) & (fst.output_labels > 0)
    inputs, outputs = fst.arcs["label"][has_word], fst.output_labels[has_word]
    if np.array_equal(inputs, outputs):
        return names
    inputs, firsts = np.unique(inputs, return_index=True)
    pairs = zip(inputs.tolist(), outputs[firsts].tolist(), strict=True)
    return {label: names[word] for label, word in pairs if word in names}


def _read_words(path: Path) -> dict[int, str]:
    """Of two words with one number, the first stands for it."""
    names: dict[int, str] = {}
    for number, line in read_lines(path, "utf-8", " \t\r\n"):
        *word, label = line.rsplit(maxsplit=1)
        if not (word and label.isdecimal() and len(label) < 20):
            raise FormatError(
                f"{path}, line {number}: expected a word and its number, got {line!r:.60}"
            )
        names.setdefault(int(label), word[0])
    return names
