"""The saved folder, and pickles."""

import json
import multiprocessing
import pickle
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.prepare.paths import all_paths, fingerprint

VERSION_1 = Path(__file__).with_name("graphs_v1")
VERSION_2 = Path(__file__).with_name("graphs_v2")
VERSION_3 = Path(__file__).with_name("graphs_v3")
LEXICON = {"né": "n e", "on": ["o n", "a n"]}


@pytest.fixture
def graphs():
    return GraphCompiler.estimate(["né on", "on"], LEXICON, silence="SIL", oov="on")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("transcripts", "options"),
    [
        (["né on", "on new"], {"lexicon": LEXICON, "silence": "SIL", "oov": "on"}),
        (['a "b'], {"context": "monophone", "smoothing": 1}),
        ([[3, 1]], {"topology": "ctc", "lexicon": {1: [2], 3: [4, 4]}}),
        (["né on", "on"], {"lexicon": LEXICON, "min_biphone_count": 2}),
        ([[0, 1]], {"topology": "ctc", "blank": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not in the lexicon")
def test_copies_give_the_same_graphs(tmp_path, transcripts, options):
    graphs = GraphCompiler.estimate(transcripts, **options)
    folder = tmp_path / "new" / "my gräphs"
    graphs.save(folder)
    assert cc.Fst.read(folder / "den.fst").to_bytes() == graphs.denominator_fst.to_bytes()
    for copy in (GraphCompiler.load(str(folder)), pickle.loads(pickle.dumps(graphs))):
        assert fingerprint(copy, transcripts) == fingerprint(graphs, transcripts)


def test_spawned_worker(graphs):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        sup = pool.apply(graphs.supervision, (["né on"],))
    assert sup.fsts[0].to_bytes() == graphs.supervision(["né on"]).fsts[0].to_bytes()


@pytest.mark.parametrize("name", ["biphone", "ctc"])
def test_version_1_keeps_its_meaning(tmp_path, name):
    """Trained models depend on these folders: never write them again."""
    graphs = GraphCompiler.load(VERSION_1 / name)
    den = cc.Fst.read(VERSION_1 / name / "den.fst")
    assert graphs.denominator.is_ctc == (name == "ctc")
    assert sorted(all_paths(graphs.denominator_fst, 5)) == sorted(all_paths(den, 5))
    assert set() < set(all_paths(graphs.supervision(["on"]).fsts[0], 5)) < set(all_paths(den, 5))
    graphs.save(tmp_path)
    assert contents(tmp_path)["pdfs.txt"] == contents(VERSION_1 / name)["pdfs.txt"]


@pytest.mark.parametrize(
    ("name", "transcript", "shortest"),
    [
        ("tied", "on né", (8, 6, 6, 4)),
        ("reestimated", "on né", (0, 6, 2, 12)),
        ("tokens", "on no", (1, 0, 2, 0, 1)),
        ("kaldi", "stop go", (0, 12, 8, 2, 0)),
    ],
)
def test_version_2_keeps_its_meaning(tmp_path, name, transcript, shortest):
    """Likewise. Each folder has a pickle of the same graphs beside it."""
    den = cc.Fst.read(VERSION_2 / name / "den.fst")
    pickled = pickle.loads((VERSION_2 / f"{name}.pickle").read_bytes())
    for graphs in (GraphCompiler.load(VERSION_2 / name), pickled):
        assert graphs.denominator.is_ctc == (name == "tokens")
        assert sorted(all_paths(graphs.denominator_fst, 5)) == sorted(all_paths(den, 5))
        numerator = graphs.supervision([transcript], unseen="backoff").fsts[0]
        assert shortest in dict(all_paths(numerator, len(shortest)))
        graphs.save(tmp_path)
        assert contents(tmp_path)["pdfs.txt"] == contents(VERSION_2 / name)["pdfs.txt"]


@pytest.mark.parametrize("name", ["ctc_back_off", "chain_back_off", "biphone"])
def test_version_3_keeps_its_meaning(tmp_path, name):
    """Likewise."""
    den = cc.Fst.read(VERSION_3 / name / "den.fst")
    pickled = pickle.loads((VERSION_3 / f"{name}.pickle").read_bytes())
    for graphs in (GraphCompiler.load(VERSION_3 / name), pickled):
        outputs = np.random.default_rng(0).normal(size=(2, 6, graphs.num_pdfs))
        ours, stored = (
            cc.denominator_forward_backward(each, outputs).logprob
            for each in (graphs.denominator, cc.DenominatorGraph(den, boundary="utterance"))
        )
        np.testing.assert_allclose(ours, stored, atol=1e-5)
        assert graphs.supervision(["né on"]).min_lengths == [4]
        graphs.save(tmp_path)
        assert contents(tmp_path)["pdfs.txt"] == contents(VERSION_3 / name)["pdfs.txt"]


def test_an_lm_that_does_not_back_off_as_its_options_say(tmp_path):
    GraphCompiler.estimate(["ab"], topology="ctc", order=2).save(tmp_path)
    description = contents(tmp_path)["graphs.json"]
    edited = description.replace(b'"max_ngrams": null', b'"max_ngrams": 5')
    (tmp_path / "graphs.json").write_bytes(edited)
    with pytest.raises(cc.FormatError, match="is no LM of"):
        GraphCompiler.load(tmp_path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"shared_pdfs": [[0, 1]]}, "shared pdfs for 1"),
        ({"own_pdfs": [[0, 1, 0, 99]]}, r"the pdfs \(0, 99\)"),
        ({"own_pdfs": [[0, 1]]}, "graphs.json"),
        ({"pdfs": 7}, "graphs.json"),
    ],
)
def test_damaged_table_of_pdfs(tmp_path, entries, message):
    GraphCompiler.estimate(["ab"], min_biphone_count=2).save(tmp_path)
    description = json.loads(contents(tmp_path)["graphs.json"])
    (tmp_path / "graphs.json").write_text(json.dumps(description | entries))
    with pytest.raises(cc.FormatError, match=message):
        GraphCompiler.load(tmp_path)


def test_pdf_table(tmp_path):
    GraphCompiler.estimate(["ab"]).save(tmp_path)
    table = "0 enter a <s>\n1 loop a <s>\n2 enter b a\n3 loop b a\n"
    assert (tmp_path / "pdfs.txt").read_text() == table
    GraphCompiler.estimate(["a a"], topology="ctc").save(tmp_path)
    assert (tmp_path / "pdfs.txt").read_text() == "0 blank <blank>\n1 token <space>\n2 token a\n"


@pytest.mark.parametrize("name", ["final.mdl", "den.fst"])
def test_other_files_are_never_deleted(tmp_path, graphs, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(FileExistsError, match=name):
        graphs.save(tmp_path)
    assert contents(tmp_path) == {name: b"precious"}


@pytest.mark.parametrize("failing_name", ["phone_lm.fst", "graphs.json"])
def test_failed_save_changes_nothing(tmp_path, monkeypatch, graphs, failing_name):
    GraphCompiler.estimate(["ab"]).save(tmp_path / "earlier")
    before, original = contents(tmp_path / "earlier"), Path.replace
    failed = set()

    def fail_once(path, target):
        if target.name == failing_name and target not in failed:
            failed.add(target)
            raise OSError("disk full")
        return original(path, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    for name in ("fresh/graphs", "earlier"):
        with pytest.raises(OSError, match="disk full"):
            graphs.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["earlier"]
    assert contents(tmp_path / "earlier") == before


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("graphs.json", lambda data: data[:40], "graphs.json"),
        ("graphs.json", lambda data: b"[]", "graphs.json"),
        ("graphs.json", lambda data: data.replace(b'"oov"', b'"x"'), "'oov' is missing"),
        ("graphs.json", lambda _: json.dumps({"format_version": 4}).encode(), "version 4.*upgrade"),
        ("phone_lm.fst", lambda data: data[:-1] + b"\1", "phone_lm.fst is not the file"),
    ],
)
def test_damaged_folder(tmp_path, graphs, name, damage, message):
    graphs.save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(cc.FormatError, match=message):
        GraphCompiler.load(tmp_path)
