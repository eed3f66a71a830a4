"""examples/fine_tune and the manual's loop, as users run them, and their results in real Vosk."""

import random
import re
import runpy

import pytest
import torch
from click.testing import CliRunner

from tests.kaldi.digits import OLD_SPEAKERS, vosk_errors, write_strings
from tests.kaldi.lookahead import small_digits, small_tones
from tests.kaldi.tones import MODEL, TONES, write_files
from tests.outside import ROOT, shared_path

for extra in ("kaldi_native_fbank", "kaldialign"):
    pytest.importorskip(extra)


@pytest.fixture
def fine_tune(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/fine_tune")
    program = runpy.run_path(str(ROOT / "examples/fine_tune/train.py"))["main"]
    return lambda *arguments: CliRunner().invoke(program, list(map(str, arguments)))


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


@pytest.mark.parametrize("layout", ["small", "kaldi"])
def test_either_layout_becomes_a_folder_for_vosk(tmp_path, fine_tune, recipe, layout):
    model = small_tones(tmp_path / "small") if layout == "small" else recipe
    data, out = TONES / "data", tmp_path / "out"
    options = ["--held-out", data, "--epochs=8"]
    options += ["--lexicon", TONES / "lexicon.txt"] if layout == "kaldi" else []
    before, after = objectives(fine_tune(model, data, out, *options))
    assert before < after <= 0
    assert (out / "am/final.mdl").read_bytes() != (MODEL / "am/final.mdl").read_bytes()
    assert vosk_errors(out, data) == [0]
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


@pytest.mark.parametrize("mixes", [False, pytest.param(True, marks=pytest.mark.release)])
def test_vosk_learns_a_new_speaker_and_keeps_the_old(tmp_path, fine_tune, mixes):
    """Before, it has 47 errors in the new one's 100 words, and 1 in the old ones' 500."""
    data, model = shared_path("data/kaldi_digits/data"), small_digits(tmp_path / "small")
    old = write_strings(tmp_path / "old", OLD_SPEAKERS, range(10))
    options = ["--mix", write_strings(tmp_path / "mix", OLD_SPEAKERS, [23, 24])] if mixes else []
    result = fine_tune(model, data / "new", tmp_path / "out", *options)
    assert len(objectives(result)) == (4 if mixes else 2)
    new_errors, old_errors = vosk_errors(tmp_path / "out", data / "test", old)
    assert new_errors <= 15
    assert old_errors <= 15


@pytest.mark.release
def test_the_manuals_loop_teaches_vosk_a_new_speaker(tmp_path, monkeypatch):
    data, model = shared_path("data/kaldi_digits/data"), small_digits(tmp_path / "small")
    code = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/fine-tuning.md").read_text("utf-8"))[
        1
    ]
    paths = f"folder, lexicon, data = 'small', None, DataFolder({str(data / 'new')!r})"
    monkeypatch.chdir(tmp_path)
    random.seed(0)
    exec(re.sub(r"folder, lexicon, data = .*", paths, code), {})
    (tmp_path / "tuned.mdl").replace(model / "am/final.mdl")
    assert vosk_errors(model, data / "test") <= [15]


@pytest.mark.parametrize(("unknown", "message"), [(1, "Leaving out 1 of"), (3, "cannot train")])
def test_a_few_unknown_words_do_not_stop_it(tmp_path, fine_tune, unknown, message):
    top = write_files(tmp_path, {"tones": TONES}) / "tones"
    text = (top / "data/text").read_text().replace("\n", " sideways\n", unknown)
    write_files(top, {"data/text": text})
    lexicon = "--lexicon", top / "lexicon.txt"
    result = fine_tune(top / "model", top / "data", tmp_path / "out", "--epochs=1", *lexicon)
    assert message in result.output
    assert "utt1" in result.output
    assert (tmp_path / "out").exists() == (unknown == 1)


def test_the_default_rate_falls_with_the_size_of_the_weights(monkeypatch):
    """A published TDNN-F has weights of about 0.015, and a rate of 1e-3 destroys it."""
    monkeypatch.syspath_prepend(ROOT / "examples/fine_tune")
    suitable_rate = runpy.run_path(str(ROOT / "examples/fine_tune/train.py"))["suitable_rate"]
    layer = torch.nn.Linear(400, 96)
    torch.nn.init.normal_(layer.weight, std=0.015, generator=torch.Generator().manual_seed(0))
    assert 3e-5 < suitable_rate(layer) < 1e-4
