"""A real model's outputs on real speech."""

import json
from itertools import groupby

import numpy as np
import pytest

from bench import pieces, word_times
from bench.known_speech import librispeech, spoken_digits
from chaincore.prepare import GraphCompiler
from tests.outside import shared_path


def test_last_words_are_doubted_no_more_often_than_others():
    folder = shared_path("data/librispeech")
    vocabulary = json.loads((folder / "vocab.json").read_text())
    graphs, tokens = GraphCompiler.for_tokens(vocabulary), list(vocabulary)
    last, others = [], []
    with np.load(folder / "logprobs.npz") as stored:
        for outputs in stored.values():
            best = "".join(tokens[column] for column, _ in groupby(outputs.argmax(1)) if column)
            *first, final = graphs.align([best.replace("|", " ")], outputs[None])[0].words
            last.append(final.confidence < 0.5)
            others += [word.confidence < 0.5 for word in first]
    assert sum(last) <= np.mean(others) * len(last) + 2


def test_numerals_move_no_word():
    heard, texts, _ = librispeech(shared_path("data/librispeech"))
    others, numerals = word_times.with_numerals(heard, [w for text in texts for w in text], 2)
    assert others >= 0.98
    assert numerals >= 0.9


def digits():
    pytest.importorskip("kaldi_native_fbank")
    archive = shared_path("data/digits/recordings.tar.xz")
    speech = spoken_digits(archive, "jackson", 150, np.random.default_rng(0))
    heard = pieces.heard_by_kaldi(speech, shared_path("data/kaldi_digits"))
    return heard, pieces.between_pauses(speech.words)


def sentences():
    return pieces.librispeech_passages(shared_path("data/librispeech"))


@pytest.mark.parametrize("speech", [digits, sentences])
def test_pieces_hold_the_good_speech_and_no_other(speech):
    totals = pieces.trials(*speech(), 2)
    assert totals["wrong"] == 0
    assert totals["clipped"] <= 0.05 * totals["pieces"]
    assert totals["kept"] >= 0.85 * totals["good"]


@pytest.mark.parametrize("omit", [False, True])
@pytest.mark.parametrize("speech", [digits, sentences])
def test_few_pieces_hold_a_slip_of_one_word(speech, omit):
    wrong, count = pieces.with_slips(*speech(), omit=omit)
    assert wrong < count / 5
