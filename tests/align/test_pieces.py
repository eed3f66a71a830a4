"""chaincore align --format data"""

import csv
import json
import wave
from pathlib import Path

import numpy as np
import pytest

from chaincore.kaldi import DataFolder
from tests.align.outputs import TOKENS, heard

SENTENCES = [
    "the cat sat on a mat",
    "dogs bark at night",
    "we walked home slowly",
    "rain fell on every roof",
    "nobody knew quite why",
    "birds sing in june",
]
PAUSE = 40  # frames


def table(name):
    lines = Path("pieces", name).read_text().splitlines()
    assert lines == sorted(lines)
    return dict(line.split(" ", 1) for line in lines)


@pytest.fixture
def cut(chaincore):
    """Gives the pieces as (text, start, end), and what was left out as {text: why}."""

    def run(text, *options, said=SENTENCES):
        Path("tokens.json").write_text(json.dumps(["<blk>", *TOKENS[1:]]))
        spoken = ["__".join(sentence.replace(" ", "|")) for sentence in said]
        np.save("talk.npy", heard(("_" * PAUSE).join(["", *spoken, ""])))
        Path("talk.txt").write_text("\n".join(text))
        files = "tokens.json", "talk.npy", "--text=talk.txt", "--format=data", "--output=pieces"
        result = chaincore("align", *files, "--frame-shift=0.02", "--num-threads=1", *options)
        assert result.status == 0, result.err
        assert "still needs a wav.scp" in result.err
        texts = table("text")
        pieces = [(texts[k], *map(float, v.split()[1:])) for k, v in table("segments").items()]
        with Path("pieces/report.tsv").open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        assert [row["piece"] for row in rows if not row["left_out"]] == list(texts)
        return pieces, {row["text"]: row["left_out"] for row in rows if row["left_out"]}

    return run


@pytest.mark.parametrize("limit", [1.5, 4, 100])
def test_pieces_are_cut_in_pauses_and_hold_plain_words(cut, limit):
    pieces, left_out = cut([f"{each.title()}." for each in SENTENCES], f"--max-seconds={limit}")
    assert (" ".join(text for text, *_ in pieces), left_out) == (" ".join(SENTENCES), {})
    assert len(pieces) == {1.5: 6, 100: 1}.get(limit, len(pieces))
    seconds = 0.0
    for text, start, end in pieces:
        assert end - start <= limit + 1e-3
        held = [each for each in SENTENCES if each in text]
        assert " ".join(held) == text
        first = seconds + 0.02 * PAUSE
        seconds += 0.02 * sum(PAUSE + 3 * len(each) - 2 for each in held)
        assert first - 0.4 <= start < first < seconds < end <= seconds + 0.5


@pytest.mark.parametrize(
    ("third", "why"),
    [
        ("", "not in the text"),
        ("we talked 42 slowly", "cannot be spelled"),
        ("we warmed home slowly", "a doubted word"),
    ],
)
def test_a_stretch_whose_text_is_wrong_is_left_out(cut, third, why):
    pieces, left_out = cut([*SENTENCES[:2], third, *SENTENCES[3:]])
    assert [text for text, *_ in pieces] == [" ".join(SENTENCES[:2]), " ".join(SENTENCES[3:])]
    assert list(left_out.values()) == [why]


@pytest.mark.parametrize("repeats", [1, 60])  # the second is more text than the audio has frames
def test_text_that_was_not_said_costs_no_speech(cut, repeats):
    unsaid = " ".join(["just a quick zigzag"] * repeats)
    pieces, left_out = cut([*SENTENCES[:2], unsaid, *SENTENCES[2:]])
    assert [text for text, *_ in pieces] == [" ".join(SENTENCES[:2]), " ".join(SENTENCES[2:])]
    assert left_out == {unsaid: "not in the audio"}


def test_a_wholly_wrong_word_is_a_mismatch_on_both_sides(cut):
    pieces, left_out = cut([*SENTENCES[:2], "we wished home slowly", *SENTENCES[3:]])
    assert [text for text, *_ in pieces] == [" ".join(SENTENCES[:2]), " ".join(SENTENCES[3:])]
    assert list(left_out.values()) == ["not in the text", "not in the audio"]


def test_wrong_words_do_not_hide_each_other(cut):
    text = ["the cow set on a map", "digs burk at night", "we warmed hose slowly", *SENTENCES[3:]]
    assert [text for text, *_ in cut(text)[0]] == [" ".join(SENTENCES[3:])]


def test_a_word_that_the_text_omits_is_in_no_piece(cut):
    pieces, _ = cut(["the cat sat a mat", *SENTENCES[1:]])
    assert [text for text, *_ in pieces] == [" ".join(SENTENCES[1:])]


def test_the_options_say_what_is_fit(cut):
    text = ["the cat sat in a mat", *SENTENCES[1:]]
    assert cut(text, "--min-confidence=0")[1] == {}
    assert cut(text, "--min-confidence=0.5")[1] == {text[0]: "a doubted word"}
    assert cut(SENTENCES, "--max-seconds=1.4")[1] == {SENTENCES[3]: "too long with no pause"}


def test_a_folder_of_audio_gives_one_that_can_be_scored(chaincore):
    pytest.importorskip("kaldi_native_fbank")
    speakers = "".join(f"utt{n} {'zoe' if n < 3 else 'al'}\n" for n in range(1, 6))
    Path("tones/unchecked/utt2spk").write_text(speakers)
    model = "tones/model", "--lexicon=tones/lexicon.txt", "--num-threads=1"
    run = chaincore("align", *model, "tones/unchecked", "--format=data", "-o", "pieces")
    assert "pieces/report.tsv" in run.err
    assert list(DataFolder("pieces")) == list(table("text")) == list(table("utt2spk"))
    assert list(table("utt2spk").values()) == sorted(table("utt2spk").values())
    assert table("spk2utt").keys() == {"al", "zoe"}
    again = chaincore("align", *model, "pieces", "--format=json").json["utterances"]
    assert min(word["confidence"] for each in again for word in each["words"]) > 0.5
    assert sum(len(each["words"]) for each in again) >= 10
    # What it has read, it does not replace.
    chaincore("align", *model, "pieces", "--format=data", "-o", "pieces").assert_refused("input")


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_piece_of_a_stereo_file_names_the_channel_that_has_its_speech(chaincore, is_shared):
    pytest.importorskip("kaldi_native_fbank")
    data = DataFolder("tones/data")
    samples, rate = data["utt1"]
    stereo = np.stack([0 * samples, samples], axis=1)
    if is_shared:
        stereo[: len(samples) // 2] = stereo[: len(samples) // 2, ::-1]
    with wave.open("two.wav", "wb") as file:
        file.setparams((2, 2, rate, 0, "NONE", ""))
        file.writeframes((32767 * stereo).astype("<i2").tobytes())
    Path("two.txt").write_text(data.transcripts["utt1"])
    model = "tones/model", "--lexicon=tones/lexicon.txt", "--num-threads=1"
    chaincore("align", *model, "two.wav", "--format=data", "-o", "pieces")
    assert ("on several channels" in Path("pieces/report.tsv").read_text()) == is_shared
    assert [line.split()[3] for line in table("segments").values()] == ["1"] * (not is_shared)
