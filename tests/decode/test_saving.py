"""Saved and pickled decoders. Never rewrite the stored folders: users hold some like them."""

import hashlib
import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from chaincore._decoder import graph_of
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


@pytest.mark.parametrize("version", ["decoder_v1", "decoder_v2"])
def test_every_version_opens_and_can_be_saved_over(version, tmp_path):
    folder = shutil.copytree(STORED.with_name(version), tmp_path / "decoder")
    check(Decoder.load(folder))
    Decoder.load(folder).save(folder)
    check(Decoder.load(folder))
    assert sorted(path.name for path in folder.iterdir()) == ["decoder.json", "graph.npz"]


@pytest.mark.parametrize("version", ["spelling_v1", "spelling_v2"])
def test_stored_decoders_of_characters(version):
    graphs = GraphCompiler.for_tokens(list("_|THECAS"), word_boundary="|")
    decoder = Decoder.load(STORED.with_name(version))
    (said,) = decoder(saying(graphs, "| T H E | _ C H E S T")[None])
    assert [str(word).upper() for word in said.words] == ["THE", "CHEST"]
    assert [each.start for each in said.segments] == [1, 6]
    assert pickle.loads(pickle.dumps(said)).segments == said.segments


def test_a_first_release_that_spelled_says_why_it_takes_no_hot_words():
    decoder = Decoder.load(STORED.with_name("spelling_v1"))
    with pytest.warns(cc.ChainWarning, match="build it again"):
        decoder(np.zeros((1, 5, graph_of(decoder).num_pdfs)), hotwords=["cat"])


def test_damaged_arrays_are_refused_or_harmless(tmp_path):
    """Their checksum is made to fit."""
    rng, outcomes = np.random.default_rng(0), set()
    Decoder.load(STORED).save(tmp_path / "fst")
    for source in (*map(STORED.with_name, ("decoder_v2", "spelling_v2")), tmp_path / "fst"):
        folder = shutil.copytree(source, tmp_path / "damaged", dirs_exist_ok=True)
        description = json.loads((source / "decoder.json").read_text())
        arrays = dict(np.load(source / "graph.npz"))
        for name in [
            name for name, array in arrays.items() if array.size and array.itemsize >= 4
        ] * 4:
            changed = arrays[name].copy().ravel()
            changed.view(np.int32)[rng.integers(changed.nbytes // 4)] = rng.choice(
                [-2, 0, 1, 99, 2**31 - 1]
            )
            np.savez(folder / "graph.npz", **arrays | {name: changed.reshape(arrays[name].shape)})
            digest = hashlib.sha256((folder / "graph.npz").read_bytes()).hexdigest()
            (folder / "decoder.json").write_text(json.dumps(description | {"graph_sha256": digest}))
            try:
                decoder = Decoder.load(folder)
            except cc.FormatError:
                outcomes.add("refused")
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cc.ChainWarning)
                decoder.nbest(rng.normal(size=(1, 9, len(arrays["sounds"]))), hotwords=["cat"])
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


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
        ({"version": 3}, "version 3.*upgrade"),
        ({"options": {"beam": -1}}, "beam must be"),
        ({"num_pdfs": 3}, "has the pdf 6, but there are 3"),
        ({"words": [None, "the"]}, r"the word \d, which the list of words lacks"),
        ({"words": "the"}, "words must be a list"),
        ({"graph_sha256": hashlib.sha256().hexdigest()}, "not the file that was saved"),
    ],
)
def test_damage_is_named(change, message, tmp_path):
    path = shutil.copytree(STORED, tmp_path / "decoder") / "decoder.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(cc.FormatError, match=message):
        Decoder.load(path.parent)
