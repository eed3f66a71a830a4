"""The denominator and the numerators, and how they relate."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chaincore as cc
from chaincore.prepare import GraphCompiler, Pdf
from tests.prepare.paths import all_paths, said

KINDS = [("chain", "biphone"), ("chain", "monophone"), ("ctc", "monophone")]
quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)


def sequences_of(items, max_size):
    return st.lists(st.sampled_from(items), min_size=1, max_size=max_size)


# So few phones that variants collide with each other, and with the optional silence "s".
lexicons = st.fixed_dictionaries(
    {word: st.lists(sequences_of("abs", 2), min_size=1, max_size=3) for word in "XYZ"}
)
corpora = st.lists(sequences_of("XYZ", 3), min_size=1, max_size=5)
lm_options = st.fixed_dictionaries(
    {
        "order": st.integers(1, 5),
        "no_prune_order": st.integers(2, 3),
        "num_extra_lm_states": st.sampled_from([0, 2, 1000]),
        "smoothing": st.sampled_from([0, 0.5]),
    }
)


def ways_of_saying(words, lexicon, silence):
    gap = [[]] if silence is None else [[], [silence]]
    parts = [gap, *(part for word in words for part in (lexicon[word], gap))]
    return {tuple(itertools.chain(*choice)) for choice in itertools.product(*parts)}


@pytest.mark.parametrize(("topology", "context"), KINDS)
@quick
@given(lexicons, corpora, lm_options, st.sampled_from([None, "s"]))
def test_numerator_is_the_denominators_paths_that_say_the_transcript(
    topology, context, lexicon, corpus, options, silence
):
    graphs = GraphCompiler.estimate(
        corpus, lexicon, topology=topology, context=context, silence=silence, **options
    )
    ways = ways_of_saying(corpus[0], lexicon, silence)
    (numerator,) = graphs.supervision(corpus[:1]).fsts
    expected = [p for p in all_paths(graphs.denominator_fst, 5) if said(graphs, p[0]) in ways]
    assert sorted(all_paths(numerator, 5)) == sorted(expected)
    if topology == "chain":  # no way of saying a training transcript is lost
        assert {said(graphs, pdfs) for pdfs, _ in expected} == {w for w in ways if len(w) <= 5}


@pytest.mark.parametrize(("topology", "context"), KINDS)
@quick
@given(lexicons, corpora, lm_options, st.sampled_from([0, 1e-5, 0.1]), seeds)
def test_numerator_never_exceeds_denominator(
    topology, context, lexicon, corpus, options, leak, seed
):
    graphs = GraphCompiler.estimate(
        corpus, lexicon, topology=topology, context=context, silence="s", **options
    )
    sup = graphs.supervision(corpus)
    rng = np.random.default_rng(seed)
    noise = rng.uniform(-30, 30, (len(corpus), 14, graphs.num_pdfs))
    # The closest that the two can come: all the evidence on one path of the numerator.
    certain = np.where(cc.align(sup, noise).pdfs[..., None] == np.arange(graphs.num_pdfs), 30, -30)
    for output in (noise, noise / 30, certain.astype(np.float32)):
        result = cc.compute_chain_objf_and_deriv(
            cc.ChainOptions(leaky_hmm_coefficient=leak), graphs.denominator, sup, output
        )
        assert (result.status == cc.Status.OK).all()
        assert (result.num_logprob <= result.den_logprob + 1e-4).all()


@pytest.mark.parametrize(("topology", "context"), KINDS)
@settings(quick, max_examples=10)
@given(st.lists(sequences_of([1, 2, 3], 6), min_size=1, max_size=6), lm_options, seeds)
def test_numerators_of_all_phone_sequences_sum_to_the_denominator(
    topology, context, corpus, options, seed
):
    frames = 4
    graphs = GraphCompiler.estimate([[1], *corpus], topology=topology, context=context, **options)
    output = np.random.default_rng(seed).normal(0, 2, (1, frames, graphs.num_pdfs))
    logprobs = []
    for length in range(frames + 1):
        for phones in itertools.product(graphs.phones, repeat=length):
            try:
                sup = graphs.supervision([phones])
            except ValueError:
                assert options["smoothing"] == 0 or (topology == "chain" and not phones)
                continue
            if all_paths(sup.fsts[0], frames):
                logprobs.append(cc.numerator_forward_backward(sup, output).logprob[0])
    den = cc.denominator_forward_backward(graphs.denominator, output, leaky_hmm_coefficient=0)
    assert np.logaddexp.reduce(logprobs) == pytest.approx(den.logprob[0], abs=1e-4)


def test_chain_graph_by_hand():
    graphs = GraphCompiler.estimate(["ab", "b", "b", "b"], order=2)
    assert graphs.denominator.boundary == "utterance"
    assert graphs.pdfs == tuple(
        Pdf(role, phone, left)
        for phone, left in [("a", None), ("b", None), ("b", "a")]
        for role in ("enter", "loop")
    )
    weights = {pdfs: math.exp(-cost) for pdfs, cost in all_paths(graphs.denominator_fst, 3)}
    assert weights == pytest.approx({(0, 1, 4): 1 / 32, (0, 4, 5): 1 / 32, (2, 3, 3): 3 / 32})


def test_monophones_have_two_pdfs_each_in_the_given_order():
    graphs = GraphCompiler.estimate(["ab"], context="monophone", phones=["b", "c", "a"])
    assert graphs.num_pdfs == 6
    assert [pdfs for pdfs, _ in all_paths(graphs.denominator_fst, 2)] == [(4, 0)]


def test_ctc_numerator_is_pytorchs_ctc_times_the_lm():
    torch = pytest.importorskip("torch")
    corpus = [[2, 2, 5], [5, 1]]  # the LM gives each of the two a half
    graphs = GraphCompiler.estimate(corpus, topology="ctc")
    assert graphs.num_pdfs == 6
    output = torch.randn(2, 9, 6, generator=torch.Generator().manual_seed(0)).log_softmax(-1)
    loss = torch.nn.functional.ctc_loss(
        output.transpose(0, 1), torch.tensor([2, 2, 5, 5, 1]), (9, 7), (3, 2), reduction="none"
    )
    ours = cc.numerator_forward_backward(graphs.supervision(corpus, [9, 7]), output.numpy())
    np.testing.assert_allclose(ours.logprob, -loss.numpy() + math.log(0.5), atol=1e-4)


@pytest.mark.parametrize(
    ("transcript", "options", "expected"),
    [
        (" né  e\u0301\t", {}, {("n", "é", "<space>", "é")}),
        (list("a b"), {}, {("a", "<space>", "b")}),
        (["▁the", "re"], {}, {("▁the", "re")}),
        (np.array([7, 0]), {}, {(7, 0)}),
        ("ab", {"silence": "_"}, {tuple(way) for way in ("ab", "_ab", "ab_", "_ab_")}),
        ("", {"silence": "_"}, {("_",)}),
        ("x y", {"lexicon": {"x": "a b", "<unk>": "spn"}, "oov": "<unk>"}, {("a", "b", "spn")}),
        ([3, 4], {"lexicon": {3: [5, 6], 4: 7}}, {(5, 6, 7)}),
        ("x", {"lexicon": {"x": ["a", "b"]}}, {("a", "b")}),
        ("x", {"lexicon": {"x": ["a b", "c"]}}, {("a", "b"), ("c",)}),
        ("x", {"lexicon": {"x": ["a", "b"], "y": ["a b"]}}, {("a",), ("b",)}),
        ("x", {"lexicon": {"x": ["a", "b"], "y": "a b"}}, {("a", "b")}),
        ("x(2)", {"lexicon": {"x": [["a"], ["a"]], "x(2)": "b"}}, {("a",), ("b",)}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not in the lexicon")
def test_what_a_transcript_says(transcript, options, expected):
    graphs = GraphCompiler.estimate(iter([transcript]), **options)
    (numerator,) = graphs.supervision([transcript]).fsts
    assert {said(graphs, pdfs) for pdfs, _ in all_paths(numerator, 4)} == expected


@pytest.mark.parametrize(
    ("topology", "path", "expected"),
    [
        ("chain", [0, 1, 1, 0, 2, 3], [("a", 0, 3), ("a", 3, 4), ("b", 4, 6)]),
        ("ctc", [0, 1, 1, 0, 1, 2], [("a", 1, 3), ("a", 4, 5), ("b", 5, 6)]),
    ],
)
def test_phone_segments(topology, path, expected):
    graphs = GraphCompiler.estimate(["aab"], topology=topology, context="monophone")
    output = np.zeros((2, 8, graphs.num_pdfs))
    output[0, range(6), path] = 10
    with pytest.warns(cc.ChainWarning):  # two frames are too few for three phones
        alignment = cc.align(graphs.supervision(["aab", "aab"], [6, 2]), output)
    assert graphs.phone_segments(alignment) == [expected, []]
    with pytest.raises(ValueError, match=r"has the pdf \d, but these graphs have 2 pdfs"):
        GraphCompiler.estimate(["a"], topology=topology).phone_segments(alignment)
