"""Back-off, borrowed and tied pdfs, and `reestimate`."""

import math
import random
from collections import Counter

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.prepare.paths import all_paths, fingerprint, said

KINDS = [
    {},
    {"context": "monophone"},
    {"min_biphone_count": 3},
    {"topology": "ctc"},
    {"topology": "ctc", "blank": 2},
]
LEXICON = {"the": ["DH AH", "DH IY"], "cat": "K AE T", "sat": "S AE T", "task": "T AE S K"}


def random_words(seed, count, letters="abcd"):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(count)]


def shortest_path(graphs, transcript):
    """The pdfs and the cost, if a phone takes one frame."""
    (path,) = all_paths(graphs.supervision([transcript], unseen="backoff").fsts[0], len(transcript))
    return path


def stupid_backoff(corpus, order):
    """The probability of a word, from plain counts."""
    counts, following = Counter(), Counter()
    for text in (f"^{word}$" for word in corpus):
        for end in range(1, len(text)):
            for start in range(max(0, end - order + 1), end + 1):
                counts[text[start : end + 1]] += 1
                following[text[start:end]] += 1

    def weight(ngram):
        if counts[ngram]:
            return counts[ngram] / following[ngram[:-1]]
        return weight(ngram[1:]) * (0.4 if following[ngram[:-1]] else 1)

    return lambda word: math.prod(
        weight(f"^{word}$"[max(0, end - order + 1) : end + 1]) for end in range(1, len(word) + 2)
    )


@pytest.mark.parametrize("order", [2, 3, 4])
def test_backed_off_weights_are_those_of_plain_counts(order):
    corpus = [*random_words(0, 8), "a"]
    graphs = GraphCompiler.estimate(corpus, order=order, no_prune_order=order)
    probability = stupid_backoff(corpus, order)
    for word in random_words(1, 30):
        _, cost = shortest_path(graphs, word)
        assert cost == pytest.approx(
            len(word) * math.log(2) - math.log(probability(word)), abs=1e-4
        )


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_backoff_scores_every_transcript_and_changes_no_other(options):
    corpus, held_out = random_words(2, 12), random_words(3, 20)
    graphs = GraphCompiler.estimate(corpus, num_extra_lm_states=3, **options)
    before = fingerprint(graphs, corpus)
    with pytest.raises(ValueError, match="unseen='backoff'"):
        graphs.supervision(held_out)
    sup = graphs.supervision(held_out + corpus, unseen="backoff")
    assert [fst.to_bytes() for fst in sup.fsts[len(held_out) :]] == before[2][1:]
    assert fingerprint(graphs, corpus) == before
    for word, fst, least in zip(held_out, sup.fsts, sup.min_lengths, strict=False):
        assert {said(graphs, pdfs) for pdfs, _ in all_paths(fst, least + 1)} == {tuple(word)}


def test_backoff_keeps_every_pronunciation_and_silence():
    graphs = GraphCompiler.estimate(["the cat sat"], LEXICON, silence="SIL")
    fst = graphs.supervision(["task the"], unseen="backoff").fsts[0]
    ways = {" ".join(said(graphs, pdfs)) for pdfs, _ in all_paths(fst, 7)}
    assert ways == {
        pattern.format(vowel)
        for vowel in ("AH", "IY")
        for pattern in (
            "T AE S K DH {}",
            "SIL T AE S K DH {}",
            "T AE S K SIL DH {}",
            "T AE S K DH {} SIL",
        )
    }


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_phone_that_was_never_seen(options):
    graphs = GraphCompiler.estimate(["ab", "ab", "b"], phones=["a", "b", "z"], **options)
    assert math.isfinite(shortest_path(graphs, "azb")[1])


def test_positive_objective_names_backoff():
    graphs = GraphCompiler.estimate(["ab"], context="monophone")
    output = np.float32([[[0, 0, 9, 0], [9, 0, 0, 0]]])
    sup = graphs.supervision(["ba"], unseen="backoff")
    with pytest.warns(cc.ChainWarning, match="positive.*backoff"):
        cc.ChainScorer(cc.ChainOptions(), graphs.denominator).add(sup, output)


def test_unseen_pair_borrows_its_phones_commonest():
    graphs = GraphCompiler.estimate(["ax", "bx", "bx", "cx", "d"])
    pdfs, _ = shortest_path(graphs, "dx")
    assert [graphs.pdfs[pdf] for pdf in pdfs] == [("enter", "d", None), ("enter", "x", "b")]


def test_rare_and_unseen_pairs_share_their_phones_pdfs(tmp_path):
    graphs = GraphCompiler.estimate(["ax", "bx", "bx", "cx", "d"], min_biphone_count=2)
    last = {word: shortest_path(graphs, word)[0][-1] for word in ("ax", "bx", "cx", "dx", "x")}
    assert last["ax"] == last["cx"] == last["dx"] == last["x"] != last["bx"]
    graphs.save(tmp_path)
    # `b` is seen in one pair only, so a shared pdf of its own would never be trained.
    assert (tmp_path / "pdfs.txt").read_text().splitlines()[::2] == [
        "0 enter a <any>",
        "2 enter c <any>",
        "4 enter d <any>",
        "6 enter x <any>",
        "8 enter b <s>",
        "10 enter x b",
    ]
    assert shortest_path(graphs, "ab")[0] == (0, 8)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_tying_changes_the_pdfs_and_no_weight(smoothing):
    corpus = random_words(4, 30, "abc")
    untied, tied, all_tied, monophone = (
        GraphCompiler.estimate(corpus, smoothing=smoothing, **options)
        for options in ({}, {"min_biphone_count": 8}, {"min_biphone_count": 999}, KINDS[1])
    )
    assert all_tied.pdfs == monophone.pdfs
    assert monophone.num_pdfs < tied.num_pdfs < untied.num_pdfs

    def weights(graphs):
        return sorted(
            (said(graphs, pdfs), cost) for pdfs, cost in all_paths(graphs.denominator_fst, 4)
        )

    assert weights(tied) == weights(untied)
    den = set(all_paths(tied.denominator_fst, 5))
    assert all(set(all_paths(fst, 5)) < den for fst in tied.supervision(corpus).fsts)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_reestimate_keeps_the_pdfs_and_takes_the_new_weights(options):
    first = GraphCompiler.estimate(["abcd", "abab", "abab", "abab"], order=3, **options)
    corpus = ["dcb", "ab", "ab", "ca"]
    again, fresh = first.reestimate(corpus), GraphCompiler.estimate(corpus, order=3, **options)
    assert (again.pdfs, again.phones) == (first.pdfs, first.phones)
    den = all_paths(again.denominator_fst, 4)
    for word, fst in zip(corpus, again.supervision(corpus).fsts, strict=True):
        assert shortest_path(again, word)[0] == shortest_path(first, word)[0]
        assert shortest_path(again, word)[1] == shortest_path(fresh, word)[1]
        assert set(all_paths(fst, 4)) < set(den)
    assert {"".join(said(again, pdfs)) for pdfs, _ in den} == set(corpus)


def test_reestimate_with_other_words_and_options():
    first = GraphCompiler.estimate(["the cat"], LEXICON, silence="SIL", oov="the")
    again = first.reestimate(["at"], lexicon={"at": "AE T"}, order=2)
    assert "order=2" in repr(again)
    assert list(again.supervision(["at at"]).min_lengths) == [5]
    with pytest.raises(ValueError, match="'cat' is not in the lexicon"):
        again.supervision(["cat"])
    with pytest.raises(ValueError, match="'Z', in 'zoo', is not one of the"):
        first.reestimate(["zoo"], lexicon={"zoo": "Z UW"})


def test_unknown_choice_for_unseen():
    with pytest.raises(ValueError, match="unseen must be 'error' or 'backoff', got 'skip'"):
        GraphCompiler.estimate(["a"]).supervision(["a"], unseen="skip")
