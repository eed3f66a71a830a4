"""Composes the search graph, H∘L∘G: from pdfs through phones to the sentences of a grammar."""

import math

from chaincore._files import FileName
from chaincore._fst import kaldifst
from chaincore._lexicon import Units
from chaincore.decode._arpa import read_arpa
from chaincore.decode._grammar import ngram_grammar, word_loop
from chaincore.decode._lexicon_graph import lexicon_graph
from chaincore.decode._search_graph import SearchGraph
from chaincore.decode._topology_graph import topology_graph
from chaincore.decode._vocabulary import Vocabulary

# Costs are rounded to multiples of this. With Kaldi's 2**-10, a sentence's score is visibly off.
_RESOLUTION = 2**-16


def build_graph(
    units: Units, vocabulary: Vocabulary, lm: FileName | None, encoding: str
) -> SearchGraph:
    if lm is not None:
        model = read_arpa(lm, vocabulary.add, encoding)
        vocabulary.report_dropped(model.dropped_words, lm)
        grammar = ngram_grammar(model, backoff_label=len(vocabulary.words) + 1)
        del model  # here and below, the memory is needed for the next step
    elif vocabulary.has_lexicon:
        vocabulary.add_lexicon()
        if not vocabulary.words:
            raise ValueError("the lexicon has no word to recognise")
        grammar = word_loop(len(vocabulary.words), math.log(len(vocabulary.words)))
    else:
        vocabulary.add_phones_as_words()
        grammar = word_loop(len(vocabulary.words), 0.0)

    lexicon = lexicon_graph(vocabulary, backoff_label=len(vocabulary.words) + 1)
    topology = topology_graph(units, vocabulary, lexicon.markers)
    graph = kaldifst.compose(lexicon.fst, grammar)
    del grammar
    if graph.num_states == 0:
        raise ValueError(f"{lm} gives every sentence the probability 0")
    kaldifst.determinize_star(graph, delta=_RESOLUTION)
    kaldifst.minimize_encoded(graph, delta=_RESOLUTION)
    graph = kaldifst.compose(topology, graph)
    graph = kaldifst.StdConstFst(graph)
    return SearchGraph(graph, (None, *vocabulary.words), units.num_pdfs, vocabulary.has_pieces)
