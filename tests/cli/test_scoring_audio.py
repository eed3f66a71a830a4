"""compute-prob on a model's folder and a data folder."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore._corpus.audio import Recordings
from tests.kaldi.tones import MODEL, TONES, relative_error, stored, write_files

pytest.importorskip("kaldi_native_fbank")
prepare = pytest.importorskip("chaincore.prepare")


@pytest.fixture
def score(chaincore):
    def run(*options, arguments=("tones/model", "tones/data")):
        defaults = "--lexicon=tones/lexicon.txt", "--format=json", "--num-threads=1"
        return chaincore("compute-prob", *defaults, *options, *arguments)

    return run


@pytest.fixture(scope="module")
def expected():
    """The objective of each utterance, from Kaldi's outputs and Kaldi's den.fst."""
    graphs = prepare.GraphCompiler.from_kaldi(TONES / "model", TONES / "lexicon.txt")
    den = cc.DenominatorGraph(TONES / "model/am/den.fst", boundary="utterance")
    transcripts = prepare.read_transcripts(TONES / "data/text")
    return {
        key: cc.compute_chain_objf_and_deriv(
            cc.ChainOptions(), den, graphs.supervision([transcripts[key]]), outputs[None]
        )
        for key, outputs in stored("outputs").items()
    }


def objectives(path):
    with Path(path).open() as file:
        return {row["key"]: float(row["objective"]) for row in csv.DictReader(file, delimiter="\t")}


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ((), ("tones/model", "tones/data")),
        (("--num-threads=2",), ("tones/model/am/final.mdl", "scp:tones/data/wav.scp")),
        ((), ("tones/model", "tones/model/am/den.fst", "tones/data")),
    ],
)
def test_each_utterance_scores_as_its_kaldi_outputs_do(score, expected, options, arguments):
    run = score("--per-sequence=rows.tsv", *options, arguments=arguments)
    assert run.json["outputs"]["output"]["frames"] == sum(r.tot_weight for r in expected.values())
    per_frame = {key: result.tot_like / result.tot_weight for key, result in expected.items()}
    assert objectives("rows.tsv") == pytest.approx(per_frame, abs=1e-4)
    assert run.err == ""


@pytest.mark.parametrize("missing", [[], ["phone_lm.fst"], ["phone_lm.fst", "den.fst"]])
def test_the_wrong_transcript_stands_out(score, missing):
    write_files(Path("tones/model/am"), dict.fromkeys(missing))
    run = score("--per-sequence=rows.tsv", arguments=("tones/model", "tones/unchecked"))
    found = objectives("rows.tsv")
    assert found.pop("utt3") < -0.5 < -0.1 < min(found.values())
    assert ("--estimate-lm is assumed" in run.err) == (len(missing) == 2)


def test_cross_entropy_and_derivatives(score, expected):
    run = score("--xent-regularize=0.1", "--write-derivs=ark:derivs.ark")
    assert -1 < run.json["outputs"]["output-xent"]["log_prob"] < 0
    for key, deriv in kaldi.read_matrices("derivs.ark"):
        np.testing.assert_allclose(deriv, expected[key].deriv[0], atol=1e-3)


@pytest.mark.parametrize("options", [(), ("--estimate-lm",)])
def test_a_bad_utterance_is_named_and_the_rest_are_scored(score, options):
    text = "utt1 go left stop\nutt2 up sideways\nutt4 right\nutt5 stop go\nutt6 up\n"
    header = Path("tones/wav/utt5.wav").read_bytes()[:44]
    Path("tones/wav/utt5.wav").write_bytes(header)
    write_files(Path("tones"), {"data/text": text, "wav/utt4.wav": None})
    run = score(*options)
    causes = {entry["key"]: entry["cause"] for entry in run.json["unscored"]}
    phrases = {"utt2": "sideways", "utt3": "no transcript", "utt4": "No such", "utt5": "empty"}
    assert [key for key in causes if phrases[key] in causes[key]] == list(phrases)
    assert run.json["outputs"]["output"]["num_sequences"] == 1
    assert "no audio for 1 transcript, such as 'utt6'" in run.err
    assert run.err.count("could not be scored") == 4


def test_a_transcript_that_the_models_lm_has_not_seen(score):
    text = Path("tones/data/text").read_text().replace("utt5 stop", "utt5 odd")
    lexicon = Path("tones/lexicon.txt").read_text() + "odd RE SO\n"
    write_files(Path("tones"), {"data/text": text, "lexicon.txt": lexicon})
    run = score()
    assert run.json["outputs"]["output"]["num_sequences"] == 5
    assert "shorter n-grams" in run.err
    Path("tones/model/am/phone_lm.fst").unlink()
    [unscored] = score().json["unscored"]
    assert unscored["key"] == "utt5"
    assert "--estimate-lm" in unscored["cause"]
    assert score("--estimate-lm").json["outputs"]["output"]["num_sequences"] == 5


def test_a_part_of_a_data_folder_opens_in_another_process():
    recordings = Recordings(kaldi.ChainModel.load(MODEL), kaldi.DataFolder(TONES / "data"))
    pickled = pickle.dumps(recordings.parts(jobs=2))
    assert pickle.loads(pickled)[0].recordings is recordings  # as in a forked worker
    del recordings
    loaded = [entry.load() for part in pickle.loads(pickled) for entry in part.entries()]
    for utterance, (key, outputs) in zip(loaded, stored("outputs").items(), strict=True):
        assert utterance.key == key
        assert relative_error(utterance.outputs, outputs) < 1e-4


@pytest.mark.parametrize(
    "target", ["wav/utt1.wav", "data/text", "model/ivector/final.ie", "model/am/phone_lm.fst"]
)
def test_no_input_is_written_over(score, target):
    score(f"--per-sequence=tones/{target}").assert_refused("is also the input")


def test_mistakes(score, chaincore):
    score(arguments=("tones/model", "den.fst", "tones/data")).assert_refused("leave DEN_FST out")
    score(arguments=("tones/model", "tones/data", "tones/unchecked")).assert_refused("in two data")
    score(arguments=("tones/model", "tones/wav")).assert_refused("no wav.scp")
    score("--boundary=chunk").assert_refused("--boundary is only for egs")
    score(arguments=("final.mdl", "den.fst", "egs.ark")).assert_refused("only for a data folder")
    chaincore("compute-prob", "final.mdl", "den.fst").assert_refused("EGS is missing")
    chaincore("compute-prob", "tones/model", "tones/data").assert_refused("--lexicon")
    Path("tones/model/am/tree").unlink()
    score().assert_refused("no `tree`", "to score")
