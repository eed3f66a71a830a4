"""chaincore align"""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from chaincore import kaldi, prepare
from tests.align.outputs import TOKENS, heard, peaked

VOCABULARY = {"<pad>" if token == "_" else token: column for column, token in enumerate(TOKENS)}
CTM = [
    "u1 1 0.013 0.089 The 1.000",
    'u1 1 0.102 0.118 "cat," 1.000',
    "u2 1 0.000 0.080 sat. 1.000",
]


def write_case(text, outputs):
    Path("text").write_text(text, "utf-8")
    np.savez("outputs.npz", **outputs)


def read_rows(path, **dialect):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return {row["key"]: row for row in csv.DictReader(file, **dialect)}


@pytest.fixture
def align(chaincore):
    Path("vocab.json").write_text(json.dumps(VOCABULARY))
    outputs = {"u1": heard("_thhe|cat__"), "u2": heard("sat_")}
    write_case('u1 The \u2014 "cat,"\nu2 sat.\n', outputs)

    def run(*options, model="vocab.json", outputs=("outputs.npz",), threads=1):
        usual = "--text=text", "--frame-shift=0.02", f"--num-threads={threads}"
        return chaincore("align", model, *outputs, *usual, *options)

    return run


@pytest.mark.parametrize("threads", [1, 2])
def test_a_vocabulary_and_plain_text_are_enough(align, threads):
    run = align(threads=threads)
    assert (run.status, run.out.splitlines()) == (0, CTM)
    assert "aligned 2 of 2 utterances" in run.err


def test_json_is_still_version_1(align):
    Path("text").write_text("u1 the cot\nu3 lost\n")
    found, stored = align("--format=json").json, Path(__file__).with_name("alignment_v1.json")
    expected = json.loads(stored.read_text(), parse_float=lambda x: pytest.approx(float(x), 1e-3))
    # Its words have the times of their spikes, which today's cover.
    for word, old in zip(
        *(each["utterances"][0]["words"] for each in (found, expected)), strict=True
    ):
        assert word["start"] <= old["start"].expected < old["end"].expected <= word["end"]
        old.update(start=word["start"], end=word["end"])
    assert found == expected


def test_words_stay_text_in_every_format(align):
    textgrid = pytest.importorskip("praatio.textgrid")
    pytest.importorskip("matplotlib")
    words = ['"a""b"', "=1+1", "日本語", "שלום", "$x_1$", "<i>&", "back\\slash", "ice cream"]
    Path("lexicon").write_text("".join(f"{word}\ta b\n" for word in words), "utf-8")
    key = "=up/../é"
    write_case(f"{key} {' '.join(words)}\n", {key: heard("_ax|ab|ab|ab|ab|ab|ab|ab_")})
    for options in (
        "-o ctm --picture=p.svg --per-sequence=rows.csv",
        "-o phones --format=phone-ctm",
        "-o words.json",
        "-o grids --format=textgrid",
        "-o one.TextGrid",
    ):
        run = align("--lexicon=lexicon", *options.split())
        assert (run.status, run.out) == (0, "")

    ctm = [line.split(" ") for line in Path("ctm").read_text("utf-8").splitlines()]
    assert [fields[4] for fields in ctm] == [*words[:-1], "ice_cream"]
    assert Path("phones").read_text("utf-8").startswith(f"{key} 1 0.020 0.020 a 1.000\n")
    (utterance,) = json.loads(Path("words.json").read_text("utf-8"))["utterances"]
    assert [word["label"] for word in utterance["words"]] == words
    (path,) = Path("grids").iterdir()
    assert path.read_bytes() == Path("one.TextGrid").read_bytes()
    grid = textgrid.openTextgrid(path, includeEmptyIntervals=False, reportingMode="error")
    assert (path.name, grid.minTimestamp, grid.maxTimestamp) == ("=up%2F..%2Fé.TextGrid", 0, 0.5)
    for tier in ("words", "phones"):
        expected = [(each["start"], each["end"], each["label"]) for each in utterance[tier]]
        assert list(map(tuple, grid.getTier(tier).entries)) == expected
    assert read_rows("rows.csv")[f"'{key}"]["worst_word"] == words[0]
    drawn = {element.text for element in ElementTree.parse("p.svg").iter()}
    assert drawn >= set(words)


def test_failures_are_named_and_the_rest_go_on(align):
    good = heard("_hi_")
    outputs = {"nan": good * np.nan, "short": good, "wide": np.zeros((4, 40))}
    outputs |= {"none": good[:0], "untold": good, "good": good, "bad": heard("_ho_")}
    lines = ["short hello", *(f"{key} hi" for key in ("nan", "wide", "none", "lost"))]
    write_case("\n".join([*lines, "good hi", "bad hi"]), outputs)
    run = align("--per-sequence=rows.tsv")
    rows = read_rows("rows.tsv", delimiter="\t")
    causes = {
        "nan": "NaN",
        "short": "needs 6 frames, but there are 4",
        "wide": "40 columns",
        "none": "no frames",
        "untold": "no transcript",
        "lost": "no outputs",
    }
    assert run.status == 0
    for key, cause in causes.items():
        assert cause in rows[key]["error"]
        assert f"({key}): {rows[key]['error']}" in run.err
    assert float(rows["bad"]["confidence"]) < 0.1 < 0.99 < float(rows["good"]["confidence"])


def test_nothing_is_replaced_if_nothing_aligns(align):
    Path("text").write_text("other hello\n")
    Path("old.ctm").write_text("kept")
    run = align("--output=old.ctm")
    assert (run.status, Path("old.ctm").read_text()) == (1, "kept")
    assert "no utterance could be aligned" in run.err


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("-o text", "also the input"),
        ("-o vocab.json", "also the input"),
        ("--per-sequence=outputs.npz", "also the input"),
        ("-o a --per-sequence=a", "written twice"),
        ("-o a.TextGrid", "holds one utterance"),
        ("--picture=a.bmp", "must end in"),
        ("--picture=a.png --picture-of=u9", "no transcript"),
        ("--blank=<none>", "neither a column nor a token"),
        ("--frame-shift=nan", "--frame-shift"),
        ("--frame-shift=20", "such as 0.02"),
        ("--frame-shift=1e-9", "such as 0.02"),
        ("--beam=nan", "--beam"),
        ("--min-confidence=2", "from 0 to 1"),
        ("--format=data", "needs a folder"),
        ("--format=data -o .", "which saving there would delete"),
        ("--wildcard=", "wildcard: "),
        ("--picture=nowhere/a.png", "nowhere/a.png"),
        ("-o grids/", "--format textgrid"),
        ("-o .", "--format textgrid"),
        ("-o text --format=textgrid", "Not a directory"),
        ("misspelled.npz", "misspelled.npz"),
    ],
)
def test_mistakes_are_refused_before_any_work(align, options, phrase):
    align(*options.split()).assert_refused(phrase)


def test_a_run_that_fails_changes_no_textgrid(align):
    Path("cut.npz").write_bytes(Path("outputs.npz").read_bytes()[:-9])
    Path("grids").mkdir()
    Path("grids/u1.TextGrid").write_text("kept")
    assert align("cut.npz", "--format=textgrid", "--output=grids").status == 1
    assert {path.name: path.read_text() for path in Path("grids").iterdir()} == {
        "u1.TextGrid": "kept"
    }
    assert align("--format=textgrid", "--output=grids").status == 0
    for key, word in ("u1", "The"), ("u2", "sat."):
        grid = Path(f"grids/{key}.TextGrid").read_text()
        assert grid.startswith("File type")
        assert (grid.count("File type"), grid.count(f'"{word}"')) == (1, 1)


@pytest.mark.parametrize("rows", ["/dev/full", "| cat >/dev/null; false"])
def test_no_textgrid_appears_if_another_report_fails_at_its_end(align, rows):
    assert align("--format=textgrid", "--output=grids", f"--per-sequence={rows}").status == 1
    assert not Path("grids").exists()


def test_a_key_that_can_name_no_textgrid_is_refused_at_once(align):
    Path("text").write_text(f"u2 sat\n{'k' * 250} sat\n")
    align("--format=textgrid", "--output=grids").assert_refused("too long")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("\ufeffThe\r\n\r\ncat.\r\n", ["The", "cat."]),
        ("other sat\ntalk the cat\n", ["the", "cat"]),
    ],
    ids=["prose", "keys"],
)
def test_one_recordings_text_needs_no_key(align, contents, words):
    np.save("talk.npy", heard("_the|cat_"))
    Path("talk.txt").write_bytes(contents.encode())
    run = align("--text=talk.txt", outputs=["talk.npy"])
    assert [line.split()[4] for line in run.out.splitlines()] == words


def test_what_cannot_be_spelled_is_marked_and_counted(align):
    textgrid = pytest.importorskip("praatio.textgrid")
    write_case("u a 42 * b\n", {"u": heard("a|forty|two|x|b")})
    run = align("--wildcard=*", "--format=json", "--per-sequence=rows.csv")
    marks = [word.get("unspelled") for word in run.json["utterances"][0]["words"]]
    assert marks == [None, True, None, None]
    assert "1 of 3 words (1 distinct) cannot be spelled" in run.err
    assert [read_rows("rows.csv")["u"][name] for name in ("words", "unspelled")] == ["3", "1"]
    assert align("--wildcard=*", "-o", "u.TextGrid").status == 0
    tier = textgrid.openTextgrid("u.TextGrid", False).getTier("unspelled")
    assert [entry.label for entry in tier.entries] == ["42"]


def test_the_frame_shift_is_never_guessed(align, chaincore):
    chaincore("align", "vocab.json", "outputs.npz", "--text=text").assert_refused("--frame-shift")


def test_the_picture_is_of_the_least_confident_unless_one_is_named(align):
    pytest.importorskip("matplotlib")
    write_case("u1 a * b\nu2 sit\n", {"u1": heard("a|" + "x_" * 2000 + "b"), "u2": heard("sat")})
    for options, title in [((), "u2: confidence 0.0"), (("--picture-of=u1",), "u1: confidence 1")]:
        assert align("--picture=p.svg", "--wildcard=*", *options).status == 0
        assert title in Path("p.svg").read_text("utf-8")


def test_a_folder_of_graphs_and_new_words(align):
    lexicon = {"a": ["A"], "<unk>": ["B"]}
    graphs = prepare.GraphCompiler.estimate(["a"], lexicon, context="monophone", oov="<unk>")
    graphs.save("graphs")
    write_case("u a a ab\n", {"u": peaked([0, 0, 1, 0, 2, 3], graphs.num_pdfs)})
    run = align(model="graphs")
    assert run.out.splitlines()[-1] == "u 1 0.080 0.040 ab 1.000"
    assert "1 of 3 words (1 distinct) are not in the lexicon" in run.err
    Path("lexicon").write_text("a A\nab A B\n")
    run = align("--lexicon=lexicon", model="graphs")
    assert run.out.splitlines()[-1] == "u 1 0.060 0.060 ab 1.000"


def test_transcripts_of_ids(align):
    prepare.GraphCompiler.estimate([[1, 2]], topology="ctc").save("graphs")
    write_case("u 2 1\n", {"u": peaked([0, 2, 1], 3)})
    run = align("--units=ids", model="graphs")
    assert run.out == "u 1 0.013 0.027 2 1.000\nu 1 0.040 0.020 1 1.000\n"


def test_many_tables_on_dask(align):
    pytest.importorskip("dask.distributed")
    with np.load("outputs.npz") as outputs:
        for key in outputs:
            kaldi.write_matrices(f"ark:part.{key}.ark", {key: outputs[key]})
    assert align("--jobs=2", outputs=["ark:part.*.ark"]).out.splitlines() == CTM
