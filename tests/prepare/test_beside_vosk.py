"""Vosk's copy of OpenFst cannot share a process with kaldifst's, so chaincore loads neither."""

import importlib.util
import subprocess
import sys

import pytest

from tests.outside import ROOT, shared_path

OURS = """
import sys
import numpy as np
import chaincore as cc
import chaincore.decode, chaincore.kaldi, chaincore.cli
from chaincore.prepare import GraphCompiler, make_normalization_fst

tokens = GraphCompiler.for_tokens(["_", "a", "b", "|"], word_boundary="|")
tuned = GraphCompiler.from_kaldi(f"{sys.argv[1]}/exp", f"{sys.argv[1]}/lexicon.txt")
for graphs, text in (
    (tokens, "a b"),
    (tokens.reestimate(["a b"], order=2, max_ngrams=3), "b a"),
    (GraphCompiler.estimate(["x"], {"x": ["a b", "a"]}, silence="s"), "x"),
    (tuned, "one two"),
):
    output = np.zeros((1, 20, graphs.num_pdfs))
    sup = graphs.supervision([text])
    result = cc.compute_chain_objf_and_deriv(cc.ChainOptions(), graphs.denominator, sup, output)
    assert result.tot_like < 0 and graphs.align([text], output)[0].words
chaincore.decode.Decoder(tokens)(np.zeros((1, 5, 4)))
make_normalization_fst(tuned.denominator_fst)
assert not {"kaldifst", "kaldi_decoder"} & sys.modules.keys()
"""
VOSK = """
import sys, vosk
recognizer = vosk.KaldiRecognizer(vosk.Model(f"{sys.argv[1]}/vosk"), 8000)
recognizer.AcceptWaveform(bytes(8000))
assert "text" in recognizer.FinalResult()
"""


@pytest.mark.parametrize("script", [OURS + VOSK, VOSK + OURS], ids=["ours first", "Vosk first"])
def test_either_may_come_first(script):
    if importlib.util.find_spec("vosk") is None:
        pytest.skip("vosk is not installed")
    command = [sys.executable, "-c", script, shared_path("data/kaldi_digits")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
