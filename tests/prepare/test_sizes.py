"""Graphs that would be slow, or too large, are told of before the long work."""

import warnings

import numpy as np
import pytest

import chaincore as cc
from chaincore import _core
from chaincore._graphs import sizes
from chaincore.prepare import GraphCompiler

BPE = np.random.default_rng(0).integers(1, 501, (600, 25)).tolist()


@pytest.fixture
def no_long_work(monkeypatch):
    monkeypatch.setattr(
        _core.NgramCounts, "prune", lambda *_: pytest.fail("the long work has begun")
    )


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "min_biphone_count.*no_prune_order=2"),
        ({"order": 2}, r"2\d,\d\d\d pdfs.*context='monophone'"),
        ({"topology": "ctc", "order": 3}, "^the phone LM .*no_prune_order=2"),
    ],
)
@pytest.mark.usefixtures("no_long_work")
@pytest.mark.filterwarnings("error")
def test_hundreds_of_tokens(options, advice):
    with pytest.raises(cc.ChainWarning, match=f"{advice}.*max_ngrams"):
        GraphCompiler.estimate(BPE, **options)


def test_the_advice_ends_the_warning():
    with pytest.warns(cc.ChainWarning) as caught:
        GraphCompiler.estimate(BPE, order=2)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        graphs = GraphCompiler.estimate(BPE, order=3, no_prune_order=2, min_biphone_count=100)
    assert graphs.num_pdfs == 1000


@pytest.mark.parametrize("options", [{}, {"topology": "ctc"}, {"context": "monophone", "order": 2}])
@pytest.mark.usefixtures("no_long_work")
def test_thousands_of_characters_with_smoothing(options):
    text = "".join(chr(0x4E00 + i) for i in range(4577))
    with pytest.raises(ValueError, match=r"the limit is .*unseen='backoff'"):
        GraphCompiler.estimate([text], smoothing=1, **options)


def test_many_pairs_are_pointed_to_max_ngrams(monkeypatch):
    monkeypatch.setattr(sizes, "_MANY_LM_ARCS", 10_000)
    with pytest.warns(cc.ChainWarning, match=r"1\d,\d\d\d arcs.*max_ngrams=100_000"):
        GraphCompiler.estimate(BPE, topology="ctc", order=2)
    graphs = GraphCompiler.estimate(BPE, topology="ctc", order=2, max_ngrams=1000)
    assert graphs.denominator_fst.num_arcs < 1000 + 5 * graphs.num_pdfs
