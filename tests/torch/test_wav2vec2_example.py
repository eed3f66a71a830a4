"""examples/wav2vec2 on the demo's tones, with a spectrogram in place of the pretrained encoder."""

import importlib
import re
import runpy
from pathlib import Path

import click
import numpy as np
import pytest

from tests.cli.conftest import chaincore  # noqa: F401
from tests.outside import ROOT

EXAMPLE = ROOT / "examples" / "wav2vec2"


def spectrogram(encoder, samples):
    frames = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(320))) + 1e-2).astype(np.float16)


@pytest.fixture
def main(monkeypatch):
    for module in ("av", "soxr", "kaldialign", "sentencepiece"):
        pytest.importorskip(module)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(importlib.import_module("encoder").Encoder, "_encode", spectrogram)
    command = runpy.run_path(str(EXAMPLE / "train.py"))["main"]
    return lambda options: command(
        f"tones/data tones/data exp {options}".split(), standalone_mode=False
    )


def train_and_decode(options, main, run_command, capfd):
    """Returns the number of errors, which the example and `chaincore decode` agree on."""
    main(f"{options} --epochs 60")
    printed = capfd.readouterr().out
    losses = list(map(float, re.findall(r"validation loss (\S+)", printed)))
    assert losses[-1] < losses[0] / 10
    (errors,) = re.findall(r"WER \S+ \((\d+) of 15 words", printed)
    run = run_command("decode", "exp/decoder", "exp/valid.ark", "--text", "tones/data/text")
    assert f"[ {errors} / 15," in run.err
    return int(errors)


@pytest.mark.release
@pytest.mark.parametrize("topology", ["chain", "ctc"])
def test_it_learns_phones(topology, main, chaincore, capfd):  # noqa: F811
    options = f"--lexicon tones/lexicon.txt --topology {topology}"
    assert train_and_decode(options, main, chaincore, capfd) == 0


def test_it_trains_on_word_pieces(main, chaincore, capfd):  # noqa: F811
    """The words share their tones and the head hears only one at a time, so errors remain."""
    assert train_and_decode("--pieces 99", main, chaincore, capfd) < 15


def test_a_word_that_the_lexicon_lacks_is_no_obstacle(main, chaincore, capfd):  # noqa: F811
    Path("partial.txt").write_text(Path("tones/lexicon.txt").read_text().replace("stop LA\n", ""))
    with pytest.warns(UserWarning, match="stop"):
        main("--lexicon partial.txt --epochs 1")
    assert "of 15 words" in capfd.readouterr().out
    with pytest.raises(click.ClickException, match="nowhere"):
        main("--lexicon partial.txt --oov nowhere")


def test_characters_that_could_make_no_words_are_refused(main, chaincore):  # noqa: F811
    with pytest.raises(click.UsageError, match="--lexicon or --lm"):
        main("")
