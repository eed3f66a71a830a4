"""L, the graph from phones to words.

L∘G can be determinized only if a path's input tells its words. So a marker (in Kaldi, a
disambiguation symbol) follows any phones that sound like another word or like the start of one.
The markers' labels follow the phones', and the first stands for the language model's back-off.
"""

from collections import Counter
from typing import NamedTuple

from chaincore._fst import OpenFst
from chaincore.decode._pronouncer import Labels
from chaincore.decode._transducer import EPSILON, TransducerBuilder
from chaincore.decode._vocabulary import Vocabulary


class LexiconGraph(NamedTuple):
    fst: OpenFst
    markers: range


def lexicon_graph(vocabulary: Vocabulary, backoff_label: int) -> LexiconGraph:
    """`backoff_label` is the word that G's back-off arcs take in."""
    separators = sorted({*vocabulary.at_edges, *vocabulary.between_words} - {()})
    spoken = [phones for ways in vocabulary.pronunciations for phones in ways]
    marking = _Marking([*separators, *spoken], backoff_marker=len(vocabulary.phones) + 1)
    marked = {(): (EPSILON,)} | {phones: marking.mark(phones) for phones in separators}

    graph = TransducerBuilder()
    start, before_word, after_word = graph.add_state(), graph.add_state(), graph.add_state()
    end = graph.add_state(0.0)

    def add_path(src: int, dst: int, labels: Labels, word: int = EPSILON, cost: float = 0) -> None:
        for label in labels[:-1]:
            state = graph.add_state()
            graph.add_arc(src, state, label, word, cost)
            src, word, cost = state, EPSILON, 0
        graph.add_arc(src, dst, labels[-1], word, cost)

    for state in (start, after_word):
        graph.add_arc(state, state, marking.backoff_marker, backoff_label)
    for phones in vocabulary.at_edges:
        for src, dst in ((start, before_word), (start, end), (after_word, end)):
            add_path(src, dst, marked[phones])
    for phones in vocabulary.between_words:
        add_path(after_word, before_word, marked[phones])
    for word, ways in enumerate(vocabulary.pronunciations, 1):
        for phones, cost in ways.items():
            add_path(before_word, after_word, marking.mark(phones), word, cost)
    return LexiconGraph(graph.finish(sort_type="olabel"), marking.markers)


class _Marking:
    def __init__(self, entries: list[Labels], backoff_marker: int) -> None:
        self.backoff_marker = backoff_marker
        prefixes = {phones[:size] for phones in entries for size in range(1, len(phones))}
        self._ambiguous = {
            phones for phones, count in Counter(entries).items() if count > 1 or phones in prefixes
        }
        self._used: Counter[Labels] = Counter()

    def mark(self, phones: Labels) -> Labels:
        """The phones and, if they need one, a marker that they have not had yet."""
        if phones not in self._ambiguous:
            return phones
        self._used[phones] += 1
        return (*phones, self.backoff_marker + self._used[phones])

    @property
    def markers(self) -> range:
        last = self.backoff_marker + max(self._used.values(), default=0)
        return range(self.backoff_marker, last + 1)
