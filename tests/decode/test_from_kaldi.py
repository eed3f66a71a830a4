"""Graphs that Kaldi made."""

import gzip
import subprocess

import kaldifst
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


def write_files(folder, hclg=HCLG, words=WORDS, kind=kaldifst.StdVectorFst):
    kind(kaldifst.compile(hclg, keep_state_numbering=True)).write(str(folder / "HCLG.fst"))
    (folder / "words.txt").write_bytes(words.encode())
    return folder / "HCLG.fst", folder / "words.txt"


@pytest.mark.parametrize("kind", [kaldifst.StdVectorFst, kaldifst.StdConstFst])
def test_a_graph_that_is_solved_by_hand(kind, tmp_path):
    hclg, words = write_files(tmp_path, words=WORDS.replace("\n", "\r\n"), kind=kind)
    expected = [(["yes", "no"], -(0.5 - 0.25 + 1 + 2))]
    Decoder.from_kaldi(MODEL, hclg, words).save(tmp_path / "decoder")
    assert Decoder.load(tmp_path / "decoder")(YES_NO) == expected
    hclg.write_bytes(gzip.compress(hclg.read_bytes()))
    assert Decoder.from_kaldi(MODEL, hclg, words)(YES_NO) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"hclg": HCLG.replace("0 0 3", "0 0 4")}, "transition-id 4, but the model's last is 3"),
        ({"hclg": HCLG + "\n0 1 0 0 0.125"}, "cycle of negative cost"),
        ({"hclg": ""}, "the graph is empty"),
        ({"words": WORDS.replace("yes 5\n", "")}, "the word 5, which the list of words lacks"),
        ({"words": WORDS + "maybe 5"}, "line 5: 'yes' has the id 5 too"),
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


@pytest.mark.filterwarnings("ignore:.*no final state")
def test_the_words_of_decode_faster_mapped(tmp_path):
    digits = shared_path("data/kaldi_digits")
    files = [digits / "exp" / name for name in ("final.mdl", "graph/HCLG.fst", "graph/words.txt")]
    model = kaldi.ChainModel.load(digits / "vosk")
    soundfile = pytest.importorskip("soundfile")
    outputs = {wav.stem: model.outputs(*soundfile.read(wav)) for wav in digits.glob("wav/*.wav")}
    kaldi.write_matrices(tmp_path / "outputs.ark", outputs.items())
    names = {n: word for word, n in map(str.split, files[2].read_text().splitlines())}
    assert len(outputs) == 50

    for beam, scale in (15, 1), (4, 0.5):
        options = [f"--beam={beam}", f"--acoustic-scale={scale}", "--max-active=7000"]
        command = [kaldi_program("decode-faster-mapped"), *options, *files[:2], "ark:outputs.ark"]
        done = subprocess.run([*command, "ark,t:-"], cwd=tmp_path, capture_output=True, check=True)
        rows = map(str.split, done.stdout.decode().splitlines())
        theirs = {key: [names[n] for n in labels] for key, *labels in rows}
        decoder = Decoder.from_kaldi(*files, beam=beam, acoustic_scale=scale)
        assert {key: decoder(output[None])[0].words for key, output in outputs.items()} == theirs
