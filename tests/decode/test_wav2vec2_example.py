"""examples/wav2vec2 on the demo's tones, with a spectrogram in place of the pretrained encoder."""

import importlib
import re
import runpy

import click
import numpy as np
import pytest

from tests.cli.conftest import chaincore  # noqa: F401
from tests.outside import ROOT

EXAMPLE = ROOT / "examples" / "wav2vec2"


def spectrogram(encoder, samples):
    frames = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(320))) + 1e-2).astype(np.float16)


@pytest.mark.parametrize("topology", ["chain", "ctc"])
def test_the_example_learns_and_decodes(topology, chaincore, monkeypatch, capfd):  # noqa: F811
    for module in ("torch", "soundfile", "soxr", "kaldialign"):
        pytest.importorskip(module)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(importlib.import_module("encoder").Encoder, "_encode", spectrogram)
    arguments = "tones/data tones/data exp --lexicon tones/lexicon.txt --epochs 60 --topology"
    main = runpy.run_path(str(EXAMPLE / "train.py"))["main"]
    main([*arguments.split(), topology], standalone_mode=False)
    printed = capfd.readouterr().out
    losses = list(map(float, re.findall(r"validation loss (\S+)", printed)))
    assert losses[-1] < losses[0] / 10
    assert "WER 0.00% (0 of 15 words)" in printed
    run = chaincore("decode", "exp/decoder", "exp/valid.ark", "--text", "tones/data/text")
    assert "%WER 0.00 [ 0 / 15," in run.err


def test_characters_that_could_make_no_words_are_refused(tmp_path, monkeypatch):
    for module in ("torch", "soxr", "kaldialign"):
        pytest.importorskip(module)
    monkeypatch.syspath_prepend(EXAMPLE)
    main = runpy.run_path(str(EXAMPLE / "train.py"))["main"]
    with pytest.raises(click.UsageError, match="--lexicon or --lm"):
        main([str(tmp_path)] * 3, standalone_mode=False)
