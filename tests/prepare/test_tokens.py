"""A CTC model's columns as they are: `blank` and `for_tokens`."""

import itertools
import pickle

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.prepare.paths import all_paths

CTC = cc.ChainOptions(leaky_hmm_coefficient=0, clamp_outputs=False)
HUGGING_FACE = {"<pad>": 0, "<s>": 1, "<unk>": 2, "|": 3, "A": 5, "B": 4}


def collapse(columns, blank):
    return [column for column, _ in itertools.groupby(columns) if column != blank]


def spelling(graphs, transcript, blank=0):
    """The columns that every path of the numerator says."""
    sup = graphs.supervision([transcript])
    paths = all_paths(sup.fsts[0], sup.min_lengths[0] + 1)
    (columns,) = {tuple(collapse(pdfs, blank)) for pdfs, _ in paths}
    return list(columns)


@pytest.mark.parametrize("blank", [0, 2, 3, 5])
def test_a_token_id_is_its_column_wherever_the_blank_is(blank):
    ids = [each for each in (0, 1, 1, 3, 2) if each != blank]
    graphs = GraphCompiler.estimate([ids], topology="ctc", blank=blank)
    assert graphs.num_pdfs == max(4, blank + 1)
    assert graphs.pdfs[blank] == ("blank", None, None)
    assert spelling(graphs, ids, blank) == ids


@pytest.mark.parametrize(("tokens", "blank"), [("_ab|", 0), ("a_b|", 1), ("ab|", 3)])
def test_the_loss_is_ctcs(tokens, blank):
    graphs = GraphCompiler.for_tokens(list(tokens), blank=blank, word_boundary="|")
    logits = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    target = [tokens.index(token) for token in "aa|b"]
    expected = sum(
        probabilities[range(6), path].prod()
        for path in itertools.product(range(4), repeat=6)
        if collapse(path, blank) == target
    )
    sup = graphs.supervision(["aa b"])
    result = cc.compute_chain_objf_and_deriv(CTC, graphs.denominator, sup, logits[None])
    assert result.tot_like == pytest.approx(np.log(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("tokens", "options", "transcript", "columns"),
    [
        (HUGGING_FACE, {"word_boundary": "|"}, "AB A", [5, 4, 3, 5]),
        (HUGGING_FACE, {}, "AB A", [5, 4, 3, 5]),
        (["_", "A", "B"], {}, "AB A", [1, 2, 1]),
        (HUGGING_FACE, {"word_boundary": "|"}, ["<unk>", "|", "A"], [2, 3, 5]),
        (HUGGING_FACE, {"word_boundary": "|", "lexicon": {"x": "A B"}}, "x x", [5, 4, 3, 5, 4]),
        (HUGGING_FACE, {"word_boundary": "|", "lexicon": {"x": "A |"}}, "x x", [5, 3, 5, 3]),
        (["", " ", "a", "\n", "a b"], {}, "a a", [2, 1, 2]),
        (["_", "e\u0301", "\xe9"], {}, "e\u0301", [2]),
        ({"a": 1, "b": 4}, {}, "ba", [4, 1]),
        (["<blk>", "▁c", "at", "▁a"], {"lexicon": {"cat": "▁c at", "a": "▁a"}}, "a cat", [3, 1, 2]),
        (range(5), {}, [4, 1], [4, 1]),
    ],
)
def test_spelling_and_copies(tmp_path, tokens, options, transcript, columns):
    graphs = GraphCompiler.for_tokens(tokens, **options)
    graphs.save(tmp_path)
    table = (tmp_path / "pdfs.txt").read_text().splitlines()
    assert [len(line.split()) for line in table] == [3] * graphs.num_pdfs
    copies = GraphCompiler.load(tmp_path), pickle.loads(pickle.dumps(graphs))
    for each in (graphs, *copies, graphs.reestimate([transcript])):
        assert each.pdfs == graphs.pdfs
        assert spelling(each, transcript) == columns


def test_nothing_is_quadratic_in_the_tokens():
    graphs = GraphCompiler.for_tokens([f"t{i}" for i in range(32_000)], blank=32_000)
    assert spelling(graphs, ["t31999", "t0"], blank=32_000) == [31_999, 0]
    assert graphs.denominator.num_arcs == graphs.num_pdfs == 32_001
    assert graphs.reestimate([["t7", "t9"]]).denominator.num_arcs < 20


def test_blank_that_looks_wrong():
    with pytest.warns(cc.ChainWarning, match="give blank=2") as caught:
        GraphCompiler.for_tokens({"a": 0, "b": 1, "[PAD]": 2})
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("tokens", "options", "error", "message"),
    [
        (["_", "a", "a"], {}, ValueError, "lists 'a' twice"),
        (["_"], {}, ValueError, "no token besides the blank"),
        (["_", "a"], {"blank": 3}, ValueError, "last column of tokens is 1"),
        (["_", "a"], {"blank": -1}, ValueError, "blank must be an integer of 0 or more"),
        (["_", "a"], {"word_boundary": "|"}, ValueError, "word_boundary is '|'"),
        (["_", "a"], {"lexicon": {"ab": "a b"}}, ValueError, "'b', in 'ab'"),
        ({"a": 1, "b": 1}, {}, ValueError, "column 1 to 'a' and 'b'"),
        ({"a": 2**40}, {}, ValueError, "1,000,000 at most"),
        ({0: "_", 1: "a"}, {}, TypeError, r"tokens\[0\] must be a column"),
        ({"_", "a"}, {}, TypeError, "got set"),
        ("vocab.json", {}, TypeError, "got str"),
    ],
)
def test_for_tokens_refuses(tokens, options, error, message):
    with pytest.raises(error, match=message):
        GraphCompiler.for_tokens(tokens, **options)


def test_the_default_options_do_not_clamp(tmp_path):
    """Outputs below -30 are common in a trained model's log-probabilities."""
    graphs = GraphCompiler.for_tokens(["_", "a", "b"])
    graphs.save(tmp_path)
    output = np.float32([[[0, -50, -70]]])
    for each in (graphs, GraphCompiler.load(tmp_path), pickle.loads(pickle.dumps(graphs))):
        sup = each.supervision(["a"])
        result = cc.compute_chain_objf_and_deriv(cc.ChainOptions(), each.denominator, sup, output)
        assert result.tot_like == pytest.approx(-50, abs=1e-3)
