"""Strings of real spoken digits for the shared Kaldi model, and the errors of real Vosk on them."""

import io
import subprocess
import sys
import tarfile
import wave
from functools import cache
from importlib.util import find_spec
from pathlib import PurePath

import numpy as np
import pytest

from tests.kaldi.tones import write_files
from tests.outside import ROOT, shared_path

RATE = 8000
WORDS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"
OLD_SPEAKERS = "george", "jackson", "lucas", "theo", "yweweler"  # the model was trained on them


@cache
def _recordings():
    with tarfile.open(shared_path("data/digits/recordings.tar.xz")) as archive:
        files = (member for member in archive if member.name.endswith(".wav"))
        return {PurePath(file.name).stem: archive.extractfile(file).read() for file in files}


def write_strings(folder, speakers, takes, *, words=5, zeros=0.0):
    """A data folder of each speaker's digits in a random order, after `zeros` seconds of zeros."""
    rng, script, text = np.random.default_rng(0), "", ""
    folder.mkdir()
    for speaker in speakers:
        names = rng.permutation([f"{d}_{speaker}_{take}" for d in range(10) for take in takes])
        for number, group in enumerate(names.reshape(-1, words)):
            parts = [np.zeros(int(zeros * RATE)), rng.normal(0, 7, 1200)]
            for name in group:
                with wave.open(io.BytesIO(_recordings()[name])) as file:
                    parts.append(np.frombuffer(file.readframes(file.getnframes()), "<i2"))
                parts.append(rng.normal(0, 7, rng.integers(400, 1600)))
            key = f"{speaker}-{takes[0]}-{number}"
            with wave.open(f"{folder}/{key}.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(np.concatenate(parts).round().astype("<i2").tobytes())
            script += f"{key} {key}.wav\n"
            text += f"{key} {' '.join(WORDS[int(name[0])] for name in group)}\n"
    return write_files(folder, {"wav.scp": script, "text": text})


def vosk_errors(model, *data_folders):
    """A count for each data folder."""
    if not find_spec("vosk"):
        pytest.skip("needs vosk")
    command = [sys.executable, "-m", "tests.kaldi.vosk_errors", model, *data_folders]
    return list(map(int, subprocess.check_output(command, cwd=ROOT, timeout=300).split()))
