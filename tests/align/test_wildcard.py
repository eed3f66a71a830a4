"""A wildcard takes the speech that was not transcribed, and nothing else."""

import itertools

import numpy as np
import pytest

from tests.align.outputs import TOKENS, heard, peaked, spans

GraphCompiler = pytest.importorskip("chaincore.prepare").GraphCompiler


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
    assert found.logprob == pytest.approx(outputs.max(axis=1).sum() - 9)  # 1 for each of its frames
