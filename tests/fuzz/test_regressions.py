"""One small input for each kind of fault that the readers have had."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import chaincore as cc
from chaincore import kaldi
from tests.fst.test_fst_files import BINARY, NUM_STATES_AT, TEXT, assert_is_the_graph, patched
from tests.fuzz.seeds import GRAPHS, text_model
from tests.kaldi.samples import DATA, binary_int
from tests.nnet3.models import make_eg
from tests.outside import ROOT

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(contents, name="file"):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def test_an_fst_in_an_archive_must_count_its_states():
    with pytest.raises(cc.FormatError, match="lacks the number of states"):
        list(kaldi.read_fsts(saved(b"k " + patched(NUM_STATES_AT, "<q", -1))))


@pytest.mark.parametrize("ending", ["\r", "\r\n", "\r\r\n"])
def test_line_endings_in_an_archive(ending):
    saved(f"k \n{TEXT}\n".replace("\n", ending))
    assert_is_the_graph(dict(kaldi.read_fsts("file"))["k"])
    assert_is_the_graph(cc.Fst.read("file:2"))


def test_text_keeps_states_that_have_no_arcs():
    kaldi.write_fsts("ark,t:file", {"k": cc.Fst.from_arcs([(0, 9000, 1, 0)], {})})
    assert next(kaldi.read_fsts("file"))[1].num_states == 9001


@pytest.mark.parametrize("key", ["=SUM(A1)", "'a\"", "a\u00a0b", "東京\u30001"])
def test_a_key_is_the_same_in_archive_and_scp(key):
    kaldi.write_matrices("ark,scp:my é.ark,m.scp", {key: [[1]]})
    assert list(dict(kaldi.read_matrices("m.scp"))) == list(kaldi.open_table("my é.ark")) == [key]


def test_an_scp_files_paths_open_in_an_ascii_locale():
    kaldi.write_matrices("ark,scp:é.ark,m.scp", {"k": [[1]]})
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    code = "from chaincore import kaldi; print(kaldi.open_table('m.scp')['k'])"
    environment = os.environ | locale | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"[[1.]]\n"


def test_files_with_a_bom_may_be_joined():
    assert list(kaldi.open_table(saved("\ufeffa [ 1 ]\n\ufeffb [ 2 ]\n"))) == ["a", "b"]
    assert list(kaldi.open_table(saved("\ufeffa file:5\n\ufeffb file:16\n", "m.scp"))) == ["a", "b"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("k -[0:1]\n", "expected a key and a file"),
        (b"\x1f no gzip", "gzip data is damaged"),
        (gzip.compress(b"\n")[:-8] + bytes(8), "gzip data is damaged"),
        ("k cut.gz:9999\n", "gzip data is damaged"),
    ],
    ids=["standard input", "magic", "checksum", "seek"],
)
def test_bad_scp_files(contents, message):
    saved(gzip.compress(BINARY)[:-9], "cut.gz")
    with pytest.raises(cc.FormatError, match=message):
        list(kaldi.read_matrices(saved(contents, "m.scp")))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"phones": ["SIL", "a", "e", "n"], "lexicon": None}, "no LM of graphs.json's 4 phones"),
        ({"phones": ["SIL", "a", "e", "n", "o", None]}, "expected a string or an integer"),
        ({"probabilities": [["off", [1]]]}, "'off' has probabilities"),
        ({"probabilities": [["on", [7]]]}, "at most 1, got 7"),
        ({"lexicon": [["on", []]]}, "'on' has no phones"),
        ({"lexicon": [["on", [[]]]]}, "'on' has no phones"),
    ],
)
def test_an_edited_folder(change, message):
    shutil.copytree(GRAPHS / "biphone", "graphs")
    path = Path("graphs/graphs.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(cc.FormatError, match=message):
        cc.prepare.GraphCompiler.load("graphs")


def test_json_that_nests_without_end():
    saved("[" * 10**6, "graphs.json")
    with pytest.raises(cc.FormatError, match=r"graphs\.json"):
        cc.prepare.GraphCompiler.load(".")


def test_an_oov_word_that_looks_like_a_variant():
    with pytest.warns(cc.ChainWarning, match="'new'"):
        graphs = cc.prepare.GraphCompiler.estimate(["new"], {"a(1)(2)": "x"}, oov="a(1)")
    with pytest.warns(cc.ChainWarning, match="'other'"):
        assert graphs.supervision(["other"]).min_lengths == [1]


def test_a_place_beyond_the_largest_file():
    saved(b"k \0BFM " + binary_int(2**22) * 2)
    for table in ("file", saved(f"k file:{10**17}\n", "m.scp")):
        with pytest.raises(cc.FormatError, match="cut short"):
            kaldi.open_table(table)["k"]


def test_a_double_in_an_eg_must_fit_float32():
    head, _, tail = (DATA / "e2e.ark").read_bytes().partition(b"<DW2> FV ")
    count, rest = struct.unpack_from("<i", tail, 1)[0], tail[tail.index(b"</NnetChainSup>") :]

    def first_eg(weight):
        weights = b"<DW2> DV " + binary_int(count) + struct.pack("<d", weight) * count
        return next(kaldi.read_egs(saved(head + weights + rest)))

    assert (first_eg(0.5).supervisions["output"].deriv_weights == 0.5).all()
    with pytest.raises(cc.FormatError, match="too large for float32"):
        first_eg(1e300)


def test_a_huge_target_rms():
    model = text_model(
        "component-node name=a component=Normalize input=input\noutput-node name=output input=a",
        ["Normalize"],
    )
    nnet = kaldi.read_nnet(saved(model.replace("<TargetRms> 2", "<TargetRms> 1e300")))
    assert nnet(make_eg())["output"].shape == (2, 4, 16)
