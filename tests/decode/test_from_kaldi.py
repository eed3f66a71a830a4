"""Graphs that Kaldi made."""

import gzip
import subprocess

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore.decode import Decoder
from tests.outside import kaldi_program, shared_path

# The transition-ids 1 to 3 have the pdfs 1, 1 and 0.
MODEL = kaldi.TransitionModel(2, np.array([-1, 1, 1, 0], np.int32))
HCLG = "0 1 1 5 0.5\n1 1 2 0\n1 0 0 0 -0.25\n0 0 3 1 1\n0 2"
WORDS = "<eps> 0\nno 1\nyes 5\n#0 6\n"
YES_NO = np.array([[[-9, 0], [-9, 0], [0, -9]]], np.float32)


def write_files(folder, hclg=HCLG, words=WORDS):
    rows = [[*map(float, line.split()), 0] for line in hclg.splitlines()]
    arcs = [row for row in rows if len(row) > 3]
    cc.Fst.from_arcs(
        [(src, dst, label, cost) for src, dst, label, _, cost, *_ in arcs],
        {int(row[0]): row[1] for row in rows if len(row) <= 3},
        output_labels=[row[3] for row in arcs],
    ).write(folder / "HCLG.fst")
    (folder / "words.txt").write_bytes(words.encode())
    return folder / "HCLG.fst", folder / "words.txt"


def test_a_graph_that_is_solved_by_hand(tmp_path):
    hclg, words = write_files(tmp_path, words=WORDS.replace("\n", "\r\n"))
    expected = [(["yes", "no"], -(0.5 - 0.25 + 1 + 2))]
    Decoder.from_kaldi(MODEL, hclg, words).save(tmp_path / "decoder")
    assert Decoder.load(tmp_path / "decoder")(YES_NO) == expected
    hclg.write_bytes(gzip.compress(hclg.read_bytes()))
    assert Decoder.from_kaldi(MODEL, hclg, words)(YES_NO) == expected


def test_hot_words_and_the_best_few(tmp_path):
    decoder = Decoder.from_kaldi(MODEL, *write_files(tmp_path), beam=100, word_penalty=0.5)
    expected = [(["yes", "no"], -4.25), (["yes", "yes", "no"], -5.0), (["yes"], -11.75)]
    assert decoder.nbest(YES_NO, n=3) == [expected]
    # The lead of 4.5 rounds to 4, so each of 8 characters earns 2 * 4 / 16.
    assert decoder(YES_NO, hotwords=["yes yes no"]) == [(["yes", "yes", "no"], -5 + 8 / 2)]


def test_a_bonus_on_a_cycle_that_takes_no_frame_comes_to_an_end(tmp_path):
    decoder = Decoder.from_kaldi(MODEL, *write_files(tmp_path, hclg=HCLG + "\n0 0 0 1 0.5"))
    assert decoder.nbest(YES_NO, n=2, hotwords=["no"])[0][0].words.count("no") > 1000


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"hclg": HCLG.replace("0 0 3", "0 0 4")}, "transition-id 4, but the model's last is 3"),
        ({"hclg": HCLG + "\n0 1 0 0 0.125"}, "cycle of negative cost"),
        ({"words": WORDS.replace("yes 5\n", "")}, "the word 5, which the list of words lacks"),
        ({"words": ""}, "no table of words"),
        ({"words": WORDS + "maybe"}, "line 5: expected 'WORD ID'"),
        ({"words": WORDS + "maybe 99999999999"}, "line 5: the id is past the limit"),
    ],
)
def test_files_that_do_not_fit(files, message, tmp_path):
    with pytest.raises(cc.FormatError, match=message):
        Decoder.from_kaldi(MODEL, *write_files(tmp_path, **files))


def test_a_graph_cut_anywhere_is_refused_quietly(tmp_path, capfd):
    hclg, words = write_files(tmp_path)
    whole = hclg.read_bytes()
    for size in range(len(whole)):
        hclg.write_bytes(whole[:size])
        with pytest.raises(cc.FormatError, match=r"HCLG\.fst: "):
            Decoder.from_kaldi(MODEL, hclg, words)
    assert capfd.readouterr() == ("", "")


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """The model's folder, its outputs, and a function that runs Kaldi's programs on those."""
    folder, scratch = shared_path("data/kaldi_digits"), tmp_path_factory.mktemp("digits")
    pytest.importorskip("kaldi_native_fbank")
    model, soundfile = kaldi.ChainModel.load(folder / "vosk"), pytest.importorskip("soundfile")
    outputs = {wav.stem: model.outputs(*soundfile.read(wav)) for wav in folder.glob("wav/*.wav")}
    kaldi.write_matrices(scratch / "outputs.ark", outputs.items())
    assert len(outputs) == 50

    def run(program, *arguments):
        command = [kaldi_program(program), *arguments]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True)
        return list(map(str.split, done.stdout.splitlines()))

    files = [
        folder / "vosk" / name for name in ("am/final.mdl", "graph/HCLG.fst", "graph/words.txt")
    ]
    return files, outputs, run


@pytest.mark.filterwarnings("ignore:.*no final state")
@pytest.mark.parametrize(("beam", "scale"), [(15, 1), (4, 0.5)])
def test_the_words_of_decode_faster_mapped(beam, scale, digits):
    files, outputs, run = digits
    names = {n: word for word, n in map(str.split, files[2].read_text().splitlines())}
    options = [f"--beam={beam}", f"--acoustic-scale={scale}", "--max-active=7000"]
    rows = run("decode-faster-mapped", *options, *files[:2], "ark:outputs.ark", "ark,t:-")
    theirs = {key: [names[n] for n in labels] for key, *labels in rows}
    decoder = Decoder.from_kaldi(*files, beam=beam, acoustic_scale=scale)
    assert {key: decoder(output[None])[0].words for key, output in outputs.items()} == theirs


def test_hot_words_help_a_flat_model_and_are_not_heard_everywhere(digits):
    files, outputs, _ = digits
    decoder, distance = Decoder.from_kaldi(*files), pytest.importorskip("kaldialign").edit_distance
    texts = kaldi.DataFolder(shared_path("data/kaldi_digits/data/test")).transcripts
    said = {key: text.split() for key, text in texts.items()}

    def errors(hot):
        found = {key: decoder(outputs[key][None], hotwords=hot(key))[0].words for key in said}
        return sum(distance(said[key], found[key])["total"] for key in said)

    plain = errors(lambda key: None)
    assert errors(said.get) < plain
    assert errors(lambda key: ["three"]) < 1.5 * plain  # the full bonus makes five times as many


def test_the_times_of_lattice_align_words(digits):
    files, outputs, run = digits
    boundaries = files[1].with_name("phones") / "word_boundary.int"
    run("latgen-faster-mapped", "--acoustic-scale=1", *files[:2], "ark:outputs.ark", "ark:all")
    run("lattice-1best", "ark:all", "ark:best")
    run("lattice-align-words", boundaries, files[0], "ark:best", "ark:aligned")
    rows = run("nbest-to-ctm", "--frame-shift=1", "ark:aligned", "-")
    decoder = Decoder.from_kaldi(*files)
    assert [(key, float(start), float(length)) for key, _, start, length, _ in rows] == [
        (key, word.start, word.end - word.start)
        for key, output in outputs.items()
        for word in decoder(output[None])[0].segments
    ]
