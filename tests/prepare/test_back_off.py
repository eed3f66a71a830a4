"""`max_ngrams`: the back-off bigram, against the same LM written out densely."""

import itertools
import math
import pickle
from collections import defaultdict

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler, make_normalization_fst
from tests.prepare.paths import fingerprint, said

KINDS = [{"topology": "ctc"}, {"topology": "ctc", "blank": 5}, {"context": "monophone"}]
EXACT = cc.ChainOptions(leaky_hmm_coefficient=0, clamp_outputs=False)
# Token 4 is never seen, and 1 mostly follows itself.
CORPUS = [[1, 1, 1, 2], [1, 1, 3], [2, 3, 2], [3], [1, 1, 1, 1, 2], [2, 3], []]


def estimate(kind, max_ngrams):
    return GraphCompiler.estimate(
        CORPUS,
        phones=[0, 1, 2, 3, 4] if "blank" in kind else [1, 2, 3, 4],
        order=2,
        max_ngrams=max_ngrams,
        **kind,
    )


def dense_lm(graphs, folder):
    """P[left label, label] of the saved LM, with 0 for both ends of an utterance."""
    graphs.save(folder)
    lm, size = cc.Fst.read(folder / "phone_lm.fst"), len(graphs.phones) + 1
    direct, epsilons = np.zeros((2, lm.num_states, lm.num_states))
    for src, dst, label, cost in lm.arcs.tolist():
        (direct if label else epsilons)[src, dst] += math.exp(-cost)
    dense = (direct + epsilons @ direct)[:size, :size]
    dense[:, 0] = [math.exp(-lm.finals[state]) for state in range(size)]
    return dense


def sentence_weights(graphs, dense, output):
    """The summed weight of each sentence's paths, by listing every sequence of pdfs."""
    weights = defaultdict(float)
    for pdfs in itertools.product(range(graphs.num_pdfs), repeat=len(output)):
        table = [graphs.pdfs[pdf] for pdf in pdfs]
        if any(
            pdf.role == "loop" and (before is None or before.phone != pdf.phone)
            for before, pdf in zip([None, *table], table, strict=False)
        ):
            continue
        sentence = said(graphs, pdfs)
        labels = [0, *(graphs.phones.index(phone) + 1 for phone in sentence), 0]
        halves = 0.5 ** sum(pdf.role in ("enter", "loop") for pdf in table)
        emissions = math.exp(output[range(len(output)), pdfs].sum())
        weights[sentence] += dense[labels[:-1], labels[1:]].prod() * halves * emissions
    return weights


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_ngrams", [0, 3, 100])
def test_the_graphs_equal_the_dense_lms(tmp_path, rng, kind, max_ngrams):
    graphs = estimate(kind, max_ngrams)
    dense = dense_lm(graphs, tmp_path)
    assert dense.min() > 0
    np.testing.assert_allclose(dense.sum(axis=1), 1, atol=1e-6)
    output = rng.normal(0, 2, (4, graphs.num_pdfs))
    weights = sentence_weights(graphs, dense, output)
    sup = graphs.supervision(list(weights))
    outputs = np.broadcast_to(output, (len(sup), *output.shape))
    result = cc.compute_chain_objf_and_deriv(EXACT, graphs.denominator, sup, outputs)
    np.testing.assert_allclose(result.num_logprob, np.log(list(weights.values())), atol=2e-5)
    np.testing.assert_allclose(result.den_logprob, math.log(sum(weights.values())), atol=2e-5)
    assert graphs.denominator.is_ctc == ("topology" in kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_is_not_negative_on_a_certain_path(rng, kind):
    graphs = estimate(kind, 4)
    sup = graphs.supervision([[4, 4, 1, 1, 1, 2], [1, 1, 1, 1], [3]])
    best = cc.align(sup, rng.normal(size=(3, 20, graphs.num_pdfs))).pdfs
    output = np.where(best[..., None] == np.arange(graphs.num_pdfs), 0.0, -30.0)
    result = cc.compute_chain_objf_and_deriv(EXACT, graphs.denominator, sup, output)
    np.testing.assert_allclose(result.num_logprob, result.den_logprob, atol=1e-4)


def test_a_bigram_by_hand(tmp_path):
    graphs = GraphCompiler.estimate([[1, 2]] * 2 + [[2]], topology="ctc", order=2, max_ngrams=1)
    # Only "2 </s>" is kept, less 0.75. What is left, plus 1, is 1.75 for </s>, 3 for 1 and 4 for 2.
    unigram = np.array([1.75, 3, 4]) / 8.75
    expected = [unigram, unigram, 0.25 * unigram + [0.75, 0, 0]]
    np.testing.assert_allclose(dense_lm(graphs, tmp_path), expected, rtol=1e-6)


def test_more_pairs_fit_new_text_better(tmp_path, rng):
    words = [rng.integers(1, 60, rng.integers(2, 5)) for _ in range(80)]
    text = [np.concatenate([words[w] for w in row]) for row in rng.integers(80, size=(400, 5))]
    scores = []
    for max_ngrams in (0, 30, 150):
        graphs = GraphCompiler.estimate(text[50:], topology="ctc", order=2, max_ngrams=max_ngrams)
        assert graphs.denominator_fst.num_arcs <= max_ngrams + 5 * graphs.num_pdfs
        dense = dense_lm(graphs, tmp_path)
        scores.append(sum(np.log(dense[[0, *row], [*row, 0]]).sum() for row in text[:50]))
    assert scores[0] < scores[1] < scores[2]


def test_a_numerator_has_each_way_of_saying_the_words(rng):
    lexicon = {"x": ["a b", "a"], "y": ["b"]}
    options = {"topology": "ctc", "order": 2, "max_ngrams": 2}
    graphs = GraphCompiler.estimate(["x y", "y y", "y"], lexicon, **options)
    output = rng.normal(size=(1, 6, graphs.num_pdfs))
    both, *each = (
        cc.numerator_forward_backward(graphs.supervision([transcript]), output).logprob[0]
        for transcript in ("x y", [1, 2, 2], [1, 2])
    )
    assert both == pytest.approx(np.logaddexp(*each), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_give_the_same_graphs(tmp_path, kind):
    graphs = estimate(kind, 3)
    graphs.save(tmp_path)
    again = estimate(kind, None).reestimate(CORPUS, max_ngrams=3)
    copies = GraphCompiler.load(tmp_path), pickle.loads(pickle.dumps(graphs))
    for copy in (*copies, again, graphs.reestimate(CORPUS)):
        assert fingerprint(copy, [[4, 1]]) == fingerprint(graphs, [[4, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topology": "ctc"}, "needs order=2, got order=4"),
        ({"order": 2}, "needs context='monophone' or topology='ctc'"),
        ({"order": 2, "topology": "ctc", "smoothing": 1}, "smoothing must be 0"),
        ({"order": 2, "topology": "ctc", "max_ngrams": -1}, "an integer of 0 or more"),
    ],
)
def test_other_orders_and_contexts_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        GraphCompiler.estimate(CORPUS, **{"max_ngrams": 5} | options)


def test_kaldis_normalization_fst_is_refused():
    with pytest.raises(ValueError, match="epsilon arcs"):
        make_normalization_fst(estimate(KINDS[0], 3).denominator_fst)


def test_another_order_leaves_the_back_off_behind():
    sentences, options = CORPUS[:-1], {"topology": "ctc", "phones": [1, 2, 3, 4]}
    again = estimate(KINDS[0], 3).reestimate(sentences, order=3)
    direct = GraphCompiler.estimate(sentences, order=3, **options)
    assert fingerprint(again, sentences) == fingerprint(direct, sentences)
