"""wav2vec2's outputs on LibriSpeech, at the default options. pyctcdecode makes 116, 88 and 88."""

import json
import lzma
import subprocess
import sys

import numpy as np
import pytest

from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler, read_transcripts
from tests.outside import shared_path

kaldialign = pytest.importorskip("kaldialign")


@pytest.fixture(scope="module")
def speech():
    folder = shared_path("data/librispeech")
    tokens = json.loads((folder / "vocab.json").read_text())
    outputs = {key: y[None] for key, y in np.load(folder / "logprobs.npz").items()}
    texts = read_transcripts(folder / "text")

    def errors(decode):
        return sum(
            min(
                kaldialign.edit_distance(texts[key].split(), said.words)["total"]
                for said in decode(key, y)
            )
            for key, y in outputs.items()
        )

    return folder, GraphCompiler.for_tokens(tokens, word_boundary="|"), errors


def make_lm(folder, text, order, path):
    subprocess.run([sys.executable, folder / "make_lm.py", text, str(order), path], check=True)
    return path


def test_fewer_errors_than_pyctcdecode(speech, tmp_path):
    folder, graphs, errors = speech
    decoder = Decoder(graphs, make_lm(folder, folder / "novels.txt.xz", 3, tmp_path / "lm.arpa"))
    hot = {key: line.split() for key, line in read_transcripts(folder / "hotwords").items()}
    assert errors(lambda key, y: decoder(y)) < 116
    assert errors(lambda key, y: decoder(y, hotwords=hot[key])) < 88
    assert errors(lambda key, y: decoder.nbest(y)[0]) < 88


def test_even_a_small_model_helps(speech, tmp_path):
    folder, graphs, errors = speech
    lines = lzma.decompress((folder / "novels.txt.xz").read_bytes()).splitlines(keepends=True)
    (tmp_path / "text").write_bytes(b"".join(lines[::20]))
    plain = Decoder(graphs)
    small = Decoder(graphs, make_lm(folder, tmp_path / "text", 2, tmp_path / "lm.arpa"))
    assert errors(lambda key, y: small(y)) < errors(lambda key, y: plain(y)) == 129
