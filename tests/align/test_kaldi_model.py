"""chaincore align with a Kaldi model, on audio."""

import csv
import json
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

from chaincore import kaldi
from tests.kaldi.lookahead import small_tones
from tests.kaldi.samples import DATA

pytest.importorskip("kaldi_native_fbank")

TRUTH = json.loads((DATA / "tones" / "phones.json").read_text())  # [phone, frames of 30 ms]


@pytest.fixture
def align(chaincore):
    def run(data, *options, lexicon=("--lexicon=tones/lexicon.txt",)):
        return chaincore("align", "tones/model", data, "--num-threads=1", *lexicon, *options)

    return run


def test_the_phones_are_where_they_were_played(align):
    utterances = align("tones/data", "--format=json").json["utterances"]
    assert [utterance["key"] for utterance in utterances] == list(TRUTH)
    for utterance in utterances:
        labels, frames = zip(*TRUTH[utterance["key"]], strict=True)
        starts = [0.03 * start for start in accumulate(frames[:-1], initial=0)]
        assert [phone["label"] for phone in utterance["phones"]] == list(labels)
        assert [phone["start"] for phone in utterance["phones"]] == pytest.approx(starts, abs=0.031)


def test_an_audio_file_and_its_prose(align):
    Path("go.wav").write_bytes(Path("tones/wav/utt1.wav").read_bytes())
    align("go.wav").assert_refused("--text", "go.txt")
    assert "(go): there is no transcript" in align("go.wav", "--text=tones/data/text").err
    Path("go.txt").write_text("go \u201cLEFT,\u201d\n2nd!\n", "utf-8")  # its first word is the key
    align("go.wav", "go.txt").assert_refused("go.txt is not audio", "--text")
    plain = align("tones/data", "--format=json").json["utterances"][0]["words"]
    words = align("go.wav", "--format=json").json["utterances"][0]["words"]
    assert [word["label"] for word in words] == ["go", "\u201cLEFT,\u201d", "2nd!"]
    for edge in "start", "end":
        assert [w[edge] for w in words] == pytest.approx([w[edge] for w in plain], abs=0.031)


def test_of_several_audio_files_one_with_no_words_fails_alone(align):
    for name in "said", "empty", "bare":
        Path(f"{name}.wav").write_bytes(Path("tones/wav/utt1.wav").read_bytes())
    Path("said.lab").write_text("go left")
    Path("empty.txt").write_text(" \n")
    run = align("empty.wav", "said.wav", "bare.wav")
    assert run.status == 0
    assert [line.split()[::4] for line in run.out.splitlines()] == [
        ["said", "go"],
        ["said", "left"],
    ]
    assert "(empty, bare): there is no transcript" in run.err
    align("empty.wav", "bare.wav").assert_refused("empty.txt holds no word")
    align("bare.wav", "empty.wav").assert_refused("--text", "bare.txt")


def test_a_model_with_no_tree_aligns_prose(chaincore, tmp_path):
    Path("go.txt").write_text("Go, 2nd STOP.")
    files = "tones/wav/utt1.wav", "--text=go.txt", "--num-threads=1"
    run = chaincore("align", small_tones(tmp_path / "small"), *files)
    assert [line.split()[4] for line in run.out.splitlines()] == ["Go,", "2nd", "STOP."]
    assert "1 of 3 words" in run.err


def test_the_rows_lead_to_the_wrong_word(align):
    assert align("tones/unchecked", "--per-sequence=rows.csv").status == 0
    rows = csv.DictReader(Path("rows.csv").read_text().splitlines())
    doubted = [(row["key"], row["worst_word"]) for row in rows if float(row["confidence"]) < 0.9]
    assert doubted == [("utt3", "up")]


def test_segments_are_timed_in_their_recording_and_missing_audio_is_named(align):
    whole = [line.split() for line in align("tones/data").out.splitlines()]
    Path("data").mkdir()
    Path("data/wav.scp").write_text("tune tones/wav/utt1.wav\ngone gone.wav\n")
    Path("data/segments").write_text("a gone 0 1\nb tune 0.42 1.05\n")
    Path("data/text").write_text("a go\nb left stop\n")
    run = align("data")
    assert "(a): " in run.err
    assert "gone.wav" in run.err
    lines = [line.split() for line in run.out.splitlines()]
    assert [(line[0], line[4]) for line in lines] == [("tune", "left"), ("tune", "stop")]
    expected = [float(line[2]) for line in whole[1:3]]
    assert [float(line[2]) for line in lines] == pytest.approx(expected, abs=0.031)


def test_the_two_sides_of_a_call_keep_their_channels(align):
    soundfile = pytest.importorskip("soundfile")
    data = kaldi.DataFolder("tones/data")
    (first, rate), (second, _) = data["utt1"], data["utt3"]
    Path("data").mkdir()
    soundfile.write("call.wav", np.stack([first, second[: len(first)]], axis=1), rate)
    Path("data/wav.scp").write_text("call call.wav\n")
    Path("data/segments").write_text("a call 0 -1 0\nb call 0 -1 1\n")
    Path("data/text").write_text("a go left stop\nb down stop go\n")
    lines = [line.split() for line in align("data").out.splitlines()]
    assert [line[:2] for line in lines] == [["call", "1"]] * 3 + [["call", "2"]] * 3
    assert min(float(line[5]) for line in lines) > 0.9


def test_stored_outputs_have_the_models_frame_shift_unless_another_is_given(align):
    model, data = kaldi.ChainModel.load("tones/model"), kaldi.DataFolder("tones/data")
    np.savez("stored.npz", **{key: model.outputs(*data[key]) for key in data})
    stored = ("stored.npz", "--text=tones/data/text")
    run = align(*stored)
    assert run.out == align("tones/data").out == align(*stored, "--frame-shift=0.03").out
    assert "0.03 s a row" in run.err
    assert align(*stored, "--frame-shift=0.01").out not in ("", run.out)
    Path("tones/model/conf/mfcc.conf").unlink()
    align(*stored).assert_refused("--frame-shift")


def test_what_is_missing_is_named(align):
    align("tones/data", lexicon=()).assert_refused("--lexicon")
    align("tones/data", "-o", "tones/model/am/tree").assert_refused("also the input")
    align("tones/data", "--frame-shift=0.01").assert_refused("0.03")
    Path("tones/model/am/tree").unlink()
    align("tones/data").assert_refused("no `tree`")


@pytest.mark.parametrize("name", ["take_1.txt", "take_1.md", "prose"])
@pytest.mark.parametrize(
    "text", ["take_1\nGo, left stop", "take_1 go\nleft stop", "take_1 go\nA: left\nA: stop"]
)
def test_prose_that_begins_with_its_own_name_is_read_whole(align, name, text):
    Path("take_1.wav").write_bytes(Path("tones/wav/utt1.wav").read_bytes())
    Path(name).write_text(text)
    lines = align("take_1.wav", "--text", name).out.splitlines()
    assert [line.split()[4] for line in lines] == text.split()


@pytest.mark.parametrize(
    ("key", "name", "text"),
    [
        ("talk", "hyp.txt", "talk go left"),
        ("utt1", "refs.txt", "utt0 stop\nutt1 go left\nintro stop"),
        ("001", "refs", "001 go left\n002 stop"),
        ("talk", "refs.tsv", "intro\tstop\ntalk\tgo left"),
    ],
)
def test_a_line_is_taken_by_its_key_with_a_note(align, key, name, text):
    Path(f"{key}.wav").write_bytes(Path("tones/wav/utt1.wav").read_bytes())
    Path(name).write_text(text)
    run = align(f"{key}.wav", "--text", name)
    assert [line.split()[4] for line in run.out.splitlines()] == ["go", "left"]
    assert f"{name} is read as lines of `KEY WORD ...`" in run.err


def test_a_model_that_is_still_packed_is_named_as_such(chaincore):
    Path("model.zip").write_bytes(b"PK\3\4")
    chaincore("align", "model.zip", "tones/data").assert_refused("unpack model.zip")
