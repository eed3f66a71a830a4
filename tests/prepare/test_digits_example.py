"""examples/digits, on made-up recordings in which each digit is a tone."""

import subprocess
import sys
import tarfile
import wave

import numpy as np
import pytest

from tests.outside import ROOT


def write_tone(path, hertz, rng):
    time = np.arange(rng.integers(1600, 2400)) / 8000
    samples = 3000 * np.sin(2 * np.pi * hertz * time) + rng.normal(0, 30, time.shape)
    with wave.open(str(path), "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(samples.astype("<i2").tobytes())


@pytest.mark.parametrize(
    ("epochs", "accuracy"),
    [(1, ""), pytest.param(25, "100.00% (10 of 10)", marks=pytest.mark.release)],
)
def test_example_learns_and_draws(tmp_path, epochs, accuracy):
    for module in ("torch", "kaldi_native_fbank", "matplotlib"):
        pytest.importorskip(module)
    rng = np.random.default_rng(0)
    with tarfile.open(tmp_path / "training.tar.gz", "w:gz") as archive:
        for digit in range(10):
            for take in (0, *range(5, 11)):
                path = tmp_path / f"{digit}_synth_{take}.wav"
                write_tone(path, 300 + 330 * digit, rng)
                if take >= 5:  # the test take stays loose
                    archive.add(path, f"recordings/{path.name}")
                    path.unlink()
    command = [sys.executable, ROOT / "examples/digits/train.py", ".", f"--epochs={epochs}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "60 training recordings" in done.stdout, done.stderr
    assert f"test accuracy: {accuracy}" in done.stdout
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")
