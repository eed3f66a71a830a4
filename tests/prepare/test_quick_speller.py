"""Spelling each word once gives what spelling every transcript whole does."""

import itertools

import numpy as np
import pytest

from chaincore._graphs import parts_of
from chaincore._graphs.quick_speller import QuickSpeller
from chaincore._lexicon import WordCount
from chaincore.prepare import GraphCompiler

TOKENS = ["_", "a", "b", "|", "ab"]
LEXICON = {"a": ["a", "b a"], "ba": ["b a"]}
ITEMS = ["a", "ba", "|", "x", 1, 2]


def outcome(spell, transcript):
    count = WordCount()
    try:
        return spell(transcript, count), count.unknown
    except (TypeError, ValueError) as error:
        return str(error)


@pytest.mark.parametrize(
    "graphs",
    [
        lambda: GraphCompiler.estimate(["ab"]),
        lambda: GraphCompiler.estimate(["a b"], silence="|"),
        lambda: GraphCompiler.estimate([[1, 2]], topology="ctc"),
        lambda: GraphCompiler.estimate(["a"], LEXICON, silence="|", oov="ba"),
        lambda: GraphCompiler.estimate(["a"], LEXICON | {"a x": ["b"]}),
        lambda: GraphCompiler.for_tokens(TOKENS, word_boundary="|"),
        lambda: GraphCompiler.for_tokens(TOKENS, word_boundary="|", lexicon=LEXICON),
        lambda: GraphCompiler.for_tokens(["_", "▁a", "▁b", "a", "▁ba"]),
    ],
)
def test_slots_and_errors_are_the_spellers(graphs):
    speller = parts_of(graphs()).speller
    quick = QuickSpeller(speller, lambda slot: slot)
    rows = [row for size in range(4) for row in itertools.product(ITEMS, repeat=size)]
    texts = [" ".join(map(str, row)) for row in rows]
    for transcript in (*rows, *texts, np.array([2, 1]), [1.0], [[1]]):
        assert outcome(quick.slots, transcript) == outcome(speller.slots, transcript), transcript
