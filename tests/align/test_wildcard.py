"""A wildcard takes the speech that was not transcribed, and nothing else."""

import itertools

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.align.outputs import TOKENS, heard, peaked, spans


@pytest.mark.parametrize(
    ("transcript", "frames", "expected"),
    [
        ("a * b", "_a|_xy|z_|b_", [("a", 1, 2), ("*", 4, 8), ("b", 10, 11)]),
        ("* a", "_xa|b|a_", [("*", 1, 5), ("a", 6, 7)]),
        ("a *", "_a|ba_", [("a", 1, 2), ("*", 3, 5)]),
        ("*", "_xyz_", [("*", 1, 4)]),
        ("a * b", "a|b", [("a", 0, 1), ("*", 1, 2), ("b", 2, 3)]),
        ("a * * b", "axyb", [("a", 0, 1), ("*", 1, 2), ("*", 2, 3), ("b", 3, 4)]),
    ],
)
def test_ctc(transcript, frames, expected):
    graphs = GraphCompiler.for_tokens(TOKENS, word_boundary="|")
    (found,) = graphs.align([transcript], heard(frames)[None], wildcard="*")
    assert spans(found.words) == expected
    assert all(word.confidence > 0.99 for word in found.words)
    assert "*" not in [phone.label for phone in found.phones]


@pytest.mark.parametrize("beam", [None, 20])
def test_two_minutes_of_the_same_words_move_nothing(beam):
    graphs, rng = GraphCompiler.for_tokens(TOKENS, word_boundary="|"), np.random.default_rng(0)
    words = rng.choice(["the", "cat", "sat", "on", "a", "mat", "that"], 600).tolist()
    outputs = heard("".join(f"{token}__" for token in "|".join(words)), margin=6)[None]
    (full,) = graphs.align([" ".join(words)], outputs)
    transcript = " ".join([*words[:20], "<gap>", *words[-20:]])
    (found,) = graphs.align([transcript], outputs, wildcard="<gap>", beam=beam)
    assert found.words[20].end - found.words[20].start > 6000
    assert spans(found.words[:20] + found.words[21:]) == spans(full.words[:20] + full.words[-20:])


@pytest.mark.parametrize("last", "ABC")
def test_the_phone_after_it_may_have_any_left_context(last):
    lexicon = {"a": ["A"], "b": ["B"], "c": ["C"]}
    pairs = list(itertools.product("abc", repeat=2))
    graphs = GraphCompiler.estimate(pairs, lexicon, silence="SIL")
    phones = [None, "A", "C", "B", last, "B", "SIL"]
    path = [
        graphs.pdfs.index((role, phone, left))
        for left, phone in itertools.pairwise(phones)
        for role in ("enter", "loop", "loop")
    ]
    outputs = peaked(path, graphs.num_pdfs)
    (found,) = graphs.align([["a", "*", "b"]], outputs[None], wildcard="*")
    assert spans(found.words) == [("a", 0, 3), ("*", 3, 12), ("b", 12, 15)]
    assert found.logprob == pytest.approx(outputs.max(axis=1).sum() - 9 * 2)  # 2 for each frame


@pytest.mark.parametrize("scale", [0.1, 1, 4])
def test_chain_models_with_flat_or_steep_outputs(scale):
    """The noise is such that the right pdf is often not a frame's best."""
    graphs = GraphCompiler.estimate(["abcdefghijklmnop"], context="monophone")
    path = [2 * phone + (frame > 0) for phone in range(16) for frame in range(6)]
    outputs = scale * peaked(path, graphs.num_pdfs, margin=1.5)[None]
    (full,) = graphs.align([list("abcdefghijklmnop")], outputs)
    (found,) = graphs.align([list("abcde*lmnop")], outputs, wildcard="*")
    assert spans(found.words[:4] + found.words[7:]) == spans(full.words[:4] + full.words[12:])
    assert found.words[5].start == pytest.approx(30, abs=2)
    assert found.words[5].end == pytest.approx(66, abs=2)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("topology", ["chain", "ctc"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_outputs_that_are_not_finite_fail_alone(topology, bad):
    graphs = GraphCompiler.estimate(["ab"], topology=topology)
    outputs = np.zeros((3, 5, graphs.num_pdfs))
    outputs[0, 2] = outputs[1, 4] = bad
    with pytest.warns(cc.ChainWarning):
        found = graphs.align(["a *"] * 3, outputs, [5, 4, 0], wildcard="*")
    cause = "NO_PATH" if bad == -np.inf else "NON_FINITE_INPUT"
    assert [each.status.name for each in found] == [cause, "OK", "NO_PATH"]
