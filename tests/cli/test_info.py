import re
import struct
from pathlib import Path

import pytest

from tests.kaldi.samples import DATA, chain_of


def facts(run):
    assert run.status == 0, run.err
    return dict(re.split(r" {2,}", line) for line in run.out.splitlines())


def test_a_binary_fst(chaincore):
    assert (
        facts(chaincore("info", "den.fst")).items()
        >= {"start state": "437", "distinct labels": "94"}.items()
    )


def test_a_text_fst(chaincore):
    Path("graph.txt").write_text("0 1 0 0 0.5\n1 1 7 7 0.5\n1\n")
    found = facts(chaincore("info", "graph.txt"))
    assert [found[name] for name in ("arcs", "epsilon arcs", "largest label")] == ["2", "1", "7"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "egs.ark",
            {"entries": "16", "output: frames": "17 to 27, 382 in all", "input: dim": "13"},
        ),
        (DATA / "e2e.merged.txt.gz", {"entries": "1", "output: sequences": "2, 2 in all"}),
        ("ark:cat output.ark |", {"type": "table of matrices", "columns": "96"}),
        ("num.fsts", {"type": "table of FSTs", "arcs": "1 to 2, 3 in all"}),
        ("ark:printf 'a 1 2\\nb 3\\n' |", {"type": "table of alignments"}),
    ],
)
def test_tables(chaincore, table, expected):
    Path("num.fsts").write_text(f"a {chain_of(1)}b {chain_of(1, 2)}")
    assert facts(chaincore("info", table)).items() >= expected.items()


def test_damage_is_found(chaincore):
    Path("cut.ark").write_bytes(Path("egs.ark").read_bytes()[:-20])
    chaincore("info", "cut.ark").assert_refused("cut.ark, entry", "cut short")


def test_a_model(chaincore):
    found = facts(chaincore("info", "tones/model/am/final.mdl"))
    expected = {"pdfs": 14, "input: dim": 13, "ivector: dim": 4, "output: dim": 14}
    expected |= {"left context": 3, "right context": 2, "parameters": 57 * 96 + 97 * 14}
    assert {name: int(found[name]) for name in expected} == expected
    chaincore("info", "ark:final.mdl").assert_refused("final.mdl is a model")


def test_a_transition_model_alone(chaincore):
    model = Path("final.mdl").read_bytes()
    Path("0.trans_mdl").write_bytes(model[: model.index(b"<Nnet3>")])
    found = facts(chaincore("info", "0.trans_mdl"))
    assert (found["type"], found["pdfs"]) == ("transition model", "96")


def test_a_models_folder_and_what_it_lacks(chaincore):
    expected = {"sample rate": "8000 Hz", "frame shift": "0.03 s", "tree": "tones/model/am/tree"}
    assert facts(chaincore("info", "tones/model")).items() >= expected.items()
    Path("tones/model/am/tree").unlink()
    Path("tones/model/ivector/final.ie").unlink()
    Path("tones/model/graph/HCLG.fst").rename("tones/model/graph/HCLr.fst")
    found = facts(chaincore("info", "tones/model"))
    assert found["decoding graph"] == found["tree"] == "none"
    assert found["lexicon graph"] == "tones/model/graph/HCLr.fst"
    assert "no i-vector extractor" in found["cannot run on audio"]


def test_a_data_folder(chaincore):
    pytest.importorskip("soundfile")
    seconds = sum(wav.stat().st_size - 44 for wav in Path("tones/wav").iterdir()) / 16000
    expected = {"utterances": "5", "with transcripts": "5", "seconds": f"{seconds:.2f}"}
    assert facts(chaincore("info", "tones/data")).items() >= expected.items()
    Path("tones/wav/utt2.wav").write_bytes(b"")
    chaincore("info", "tones/data").assert_refused("'utt2'", "empty")


@pytest.mark.parametrize("prefix", ["", "ark:"])
def test_audio_is_named(chaincore, prefix):
    chaincore("info", f"{prefix}tones/wav/utt1.wav").assert_refused("is audio", "wav.scp")


@pytest.mark.parametrize("contents", [b"\0BFM \4\1\0\0\0\4\2\0\0\0" + bytes(8), b" [\n  1 2 ]\n"])
def test_a_lone_matrix(chaincore, contents):
    Path("lda.mat").write_bytes(contents)
    assert facts(chaincore("info", "lda.mat")) == {"type": "matrix", "rows": "1", "columns": "2"}
    chaincore("info", "ark:lda.mat").assert_refused("lda.mat is a single matrix")


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        (struct.pack("<iii", 2125656924, 1, 1) + b"k", "FAR file"),
        (struct.pack("<iii", 5656924, 1, 1) + b"k", "FAR file"),
        (b"utt \n0 1 1 0.69,-24.3,2_1\n1\n\n", "This is a lattice"),
        (b"# my graph\n0 1 1\n1\n", "line 1 has a comment"),
        (b"\0BFV \4\0\0\0\0", "a single vector"),
        (b"PK\3\4", ".npz"),
    ],
)
def test_other_files_are_named(chaincore, contents, phrase):
    Path("file").write_bytes(contents)
    chaincore("info", "file").assert_refused(phrase)
