"""G, the graph of the word sequences that may be said."""

import math

from chaincore._fst import OpenFst
from chaincore.decode._arpa import SENTENCE_END, SENTENCE_START, Ngram, NgramModel
from chaincore.decode._transducer import EPSILON, TransducerBuilder


def word_loop(num_words: int, word_cost: float) -> OpenFst:
    """Any word may follow any other."""
    graph = TransducerBuilder()
    state = graph.add_state(0.0)
    for word in range(1, num_words + 1):
        graph.add_arc(state, state, word, word, word_cost)
    return graph.finish(sort_type="ilabel")


def ngram_grammar(model: NgramModel, backoff_label: int) -> OpenFst:
    """A state for each history that some n-gram continues.

    As in Kaldi, backing off is an ordinary arc, so it may be taken where the n-gram is listed too.
    """
    graph = TransducerBuilder()
    states: dict[Ngram, int] = {(SENTENCE_START,): graph.add_state(), (): graph.add_state()}
    for ngram in model.costs:
        history = ngram[:-1]
        while history not in states:  # a pruned model may lack the n-grams that lead here
            states[history] = graph.add_state()
            history = history[:-1]

    def add_arc(src: int, history: Ngram, ilabel: int, olabel: int, cost: float) -> None:
        while history not in states:  # whatever comes next would back off
            cost += model.backoff_costs.get(history, 0.0)
            history = history[1:]
        if cost < math.inf:
            graph.add_arc(src, states[history], ilabel, olabel, cost)

    for ngram in (*model.costs, *(each for each in states if each and each not in model.costs)):
        src, word = states[ngram[:-1]], ngram[-1]
        if word == SENTENCE_END:
            graph.set_final(src, model.cost(ngram))
        elif word != SENTENCE_START:
            add_arc(src, ngram, word, word, model.cost(ngram))
    for history, state in states.items():
        if history:
            cost = model.backoff_costs.get(history, 0.0)
            add_arc(state, history[1:], backoff_label, EPSILON, cost)
    return graph.finish(sort_type="ilabel")
