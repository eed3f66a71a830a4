"""Times in seconds cover the word."""

from itertools import pairwise

import numpy as np
import pytest

from chaincore.prepare import GraphCompiler
from tests.align.outputs import TOKENS, heard, peaked


@pytest.fixture(scope="module")
def letters():
    return GraphCompiler.for_tokens(TOKENS)


def test_only_a_pause_parts_two_words(letters):
    outputs = heard("_" * 50 + "a__|___b|" + "_" * 50 + "c" + "_" * 50)
    (found,) = letters.align(["a b c"], outputs[None], frame_shift=0.02)
    a, b, c = found.times
    assert a[1] == b[0] == pytest.approx(1.08, abs=0.02)
    assert [a[0], b[1], *c] == pytest.approx([1, 1.24, 2.18, 2.28], abs=0.03)
    assert letters.align(["a b c"], outputs[None])[0].times is None


def test_a_word_starts_where_the_blank_becomes_less_sure(letters):
    outputs = heard("_" * 50 + "a" + "_" * 9, margin=16)
    outputs[35:50, 0] -= 8  # a long vowel, whose spike comes at its end
    (found,) = letters.align(["a"], outputs[None], frame_shift=0.02)
    assert found.times[0][0] == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("text", ["[music] a b c", "a 1 b c", "a b [loud music] c", "a b c \u266a"])
def test_an_item_with_no_sound_takes_little_from_its_neighbours(letters, text):
    outputs = heard("_" * 50 + "a____|___b____|" + "_" * 50 + "c____|" + "_" * 50)[None]
    (plain,), (found,) = (letters.align([t], outputs, frame_shift=0.02) for t in ("a b c", text))
    times = np.array(found.times)
    assert np.delete(times, found.unspelled, 0) == pytest.approx(np.array(plain.times), abs=0.011)
    assert np.diff(times[list(found.unspelled)]) == pytest.approx(0.02)


@pytest.mark.parametrize("frame_shift", [0.001, 0.02, 0.08, 1])
def test_times_hold_the_spikes_and_never_overlap(letters, frame_shift):
    rng = np.random.default_rng(0)
    for _ in range(30):
        outputs = rng.normal(0, 3, (60, len(TOKENS)))
        outputs[:, 0] += rng.choice([0, 10, 30], 6).repeat(10)
        (found,) = letters.align(["a 1 bc d"], outputs[None], frame_shift=frame_shift)
        edges = [0, *np.ravel(found.times), 60 * frame_shift]
        assert all(a <= b + 1e-9 for a, b in pairwise(edges))
        for word, (start, end) in zip(found.words, found.times, strict=True):
            frames = outputs[word.start : word.end]
            if word.label == "1" and (frames[:, 0] > np.logaddexp.reduce(frames[:, 1:], 1)).all():
                assert end - start == pytest.approx(frame_shift)  # it has no spike to hold
                continue
            assert start <= word.start * frame_shift + 1e-9 < word.end * frame_shift <= end + 1e-9


def test_a_chain_models_words_fill_their_frames():
    graphs = GraphCompiler.estimate(["a"], context="monophone", silence="S")
    outputs = peaked([0, 1, 2, 3, 3, 0], graphs.num_pdfs)
    assert graphs.align(["a"], outputs[None], frame_shift=0.5)[0].times == [(1, 2.5)]
    with pytest.raises(ValueError, match="frame_shift must be seconds"):
        graphs.align(["a"], outputs[None], frame_shift=30)
