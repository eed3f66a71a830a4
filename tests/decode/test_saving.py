"""Saved and pickled decoders. Never rewrite decoder_v1: users hold folders like it."""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import pytest

import chaincore as cc
from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler
from tests.decode.languages import ARPA, LOGPROB_OF_THE_CAT_SAT, cat_graphs, saying

STORED = Path(__file__).with_name("decoder_v1")
GRAPHS = cat_graphs()
OUTPUT = saying(GRAPHS, "DH AH K AE T S AE T")[None]


def check(decoder):
    assert (decoder.beam, decoder.max_active, decoder.acoustic_scale) == (12, 500, 0.5)
    logprob = pytest.approx(LOGPROB_OF_THE_CAT_SAT + 0.5 * 8, abs=1e-4)
    assert decoder(OUTPUT + 1) == [(["the", "cat", "sat"], logprob)]


def test_a_decoder_saves_and_pickles(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    decoder = Decoder(GRAPHS, tmp_path / "lm.arpa", beam=12, max_active=500, acoustic_scale=0.5)
    (tmp_path / "lm.arpa").unlink()
    Decoder(GRAPHS).save(tmp_path / "new" / "decoder")
    decoder.save(tmp_path / "new" / "decoder")
    check(Decoder.load(tmp_path / "new" / "decoder"))
    check(pickle.loads(pickle.dumps(decoder)))


def test_the_first_version_opens():
    check(Decoder.load(STORED))


@pytest.mark.parametrize(
    ("transcript", "said", "words"),
    [("é b", "b é <space> b", ["bé", "b"]), ([1, 2], [2, 1], [2, 1])],
)
def test_characters_and_ids_survive(transcript, said, words, tmp_path):
    graphs = GraphCompiler.estimate([transcript], topology="ctc")
    Decoder(graphs).save(tmp_path)
    assert Decoder.load(tmp_path)(saying(graphs, said)[None])[0].words == words


def test_other_files_are_not_replaced(tmp_path):
    (tmp_path / "graph.fst").write_text("mine")
    with pytest.raises(FileExistsError, match=r"graph\.fst"):
        Decoder(GRAPHS).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"options": {"beam": -1}}, "beam must be"),
        ({"num_pdfs": 3}, "has the pdf 6, but there are 3"),
        ({"words": [None, "the"]}, "the word 2, which the list of words lacks"),
        ({"words": "the"}, "words must be a list"),
        ({"graph_sha256": hashlib.sha256().hexdigest()}, "not the file that was saved"),
    ],
)
def test_damage_is_named(change, message, tmp_path):
    path = shutil.copytree(STORED, tmp_path / "decoder") / "decoder.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(cc.FormatError, match=message):
        Decoder.load(path.parent)
