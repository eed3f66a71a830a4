"""examples/fine_tune, as a user runs it, and its result in the real Vosk."""

import re
import runpy
import subprocess
import sys
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from tests.kaldi.tones import MODEL, TONES, write_files
from tests.outside import ROOT, shared_path

for extra in ("kaldi_native_fbank", "kaldifst", "kaldialign"):
    pytest.importorskip(extra)
pytestmark = pytest.mark.skipif(not find_spec("vosk"), reason="needs vosk")


@pytest.fixture
def fine_tune(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/fine_tune")
    program = runpy.run_path(str(ROOT / "examples/fine_tune/train.py"))["main"]
    return lambda *arguments: CliRunner().invoke(program, list(map(str, arguments)))


def vosk_errors(folder, data_folder):
    command = [sys.executable, "-m", "tests.torch.vosk_errors", folder, data_folder]
    return int(subprocess.check_output(command, cwd=ROOT, timeout=300))


def objectives(result):
    assert result.exit_code == 0, result.output
    return [float(figure) for figure in re.findall(r"held-out objective (\S+),", result.output)]


@pytest.fixture
def recipe(tmp_path):
    """The tiny model, as a Kaldi recipe leaves it."""
    top = write_files(
        tmp_path / "recipe",
        {
            "exp/chain/tdnn": MODEL / "am",
            "exp/chain/tdnn/graph_test": MODEL / "graph",
            "exp/chain/tdnn/graph_test/phones/silence.csl": "1\n",
            "exp/chain/tdnn/phones.txt": MODEL / "graph/phones.txt",
            "exp/nnet3/extractor": MODEL / "ivector",
            "exp/nnet3/extractor/splice.conf": None,
            "exp/nnet3/extractor/splice_opts": " ".join(
                (MODEL / "ivector/splice.conf").read_text().split()
            ),
            "conf/mfcc.conf": "--num-ceps=7",
            "conf/mfcc_hires.conf": MODEL / "conf/mfcc.conf",
        },
    )
    return top / "exp/chain/tdnn"


@pytest.mark.parametrize("layout", ["vosk", "kaldi"])
def test_either_layout_becomes_a_folder_for_vosk(tmp_path, fine_tune, recipe, layout):
    model, data, out = MODEL if layout == "vosk" else recipe, TONES / "data", tmp_path / "out"
    options = "--lexicon", TONES / "lexicon.txt", "--held-out", data, "--epochs=20"
    before, after = objectives(fine_tune(model, data, out, *options))
    assert before < after <= 0
    assert (out / "am/final.mdl").read_bytes() != (MODEL / "am/final.mdl").read_bytes()
    assert vosk_errors(out, data) == 0
    assert "must be a new folder" in fine_tune(model, data, out, *options).output


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"cmvn_opts": "--norm-means=true"}, "other features"),
        ({"../../nnet3/extractor/online_cmvn_iextractor": ""}, "other i-vectors"),
        ({"graph_test/phones/silence.csl": None}, "silence.csl"),
    ],
)
def test_a_model_that_vosk_would_run_wrongly_leaves_nothing(
    tmp_path, fine_tune, recipe, files, message
):
    write_files(recipe, files)
    result = fine_tune(recipe, TONES / "data", tmp_path / "out", "--lexicon", TONES / "lexicon.txt")
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["recipe"]


def test_vosk_learns_a_new_speaker(tmp_path, fine_tune):
    digits = shared_path("data/kaldi_digits")
    options = "--lexicon", digits / "lexicon.txt"
    objectives(fine_tune(digits / "vosk", digits / "data/new", tmp_path / "out", *options))
    assert vosk_errors(tmp_path / "out", digits / "data/test") <= 12
