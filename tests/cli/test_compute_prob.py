import csv
import json
import math
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore._jobs.score.batches import Item, gather
from tests.kaldi.samples import DATA, KINDS, chain_of, text_eg, text_output
from tests.outside import ROOT, shared_path

KALDI = {"output-xent": -0.837136, "output": -0.134708}  # for the demo case


def figures(run):
    return {name: output["log_prob"] for name, output in run.json["outputs"].items()}


def rows(path="rows.tsv", delimiter="\t"):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter=delimiter))


def write_coin_graph():
    cost = math.log(2)
    cc.Fst.from_arcs([(0, 0, 1, cost), (0, 0, 2, cost)], {0: 0}).write("den.fst")


def test_the_demo_prints_kaldis_two_lines(chaincore):
    run = chaincore("demo")
    assert (run.status, run.err) == (0, "")
    assert run.out.splitlines() == [
        f"Overall log-probability for '{name}' is {figure} per frame, over 382 frames."
        for name, figure in KALDI.items()
    ]


@pytest.mark.parametrize("objective", ["regularized", "default"])
@pytest.mark.parametrize("form", ["egs", "merged", "text"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_answer_of_the_kaldi_case(chaincore, kind, form, objective):
    case = shared_path("data/kaldi_case")
    record = json.loads((case / "answers.json").read_text())
    expected = record["answers"][kind][form][objective]
    stem = f"ark:{case}/{kind}/{'merged.' if form == 'merged' else ''}output"
    options = ["--format", "json", *record["options"][objective].split()]
    options += [f"--xent-outputs={stem}-xent.ark"] * ("output-xent" in expected)
    egs = f"ark:{case}/{kind}/{form}.ark"
    run = chaincore("compute-prob", *options, f"{stem}.ark", case / "den.fst", egs)
    assert run.err == ""
    assert list(run.json["outputs"]) == list(expected)
    for name, answers in expected.items():
        found = {field: run.json["outputs"][name][field] for field in answers}
        assert found == pytest.approx(answers, abs=1e-5)


@pytest.mark.parametrize("kind", ["constrained", "e2e"])
def test_weight_half_halves_only_the_frames(compute_prob, kind):
    case = shared_path("data/kaldi_case")
    whole, half = (
        compute_prob(model=f"ark:{case}/{kind}/output.ark", egs=egs).json["outputs"]["output"]
        for egs in (case / kind / "egs.ark", case / "odd" / f"{kind}.weight-half.ark")
    )
    assert half["frames"] == whole["frames"] / 2
    assert half["log_prob"] == pytest.approx(whole["log_prob"])


def test_unnormalized_egs_are_named_and_counted(compute_prob):
    case = shared_path("data/kaldi_case/odd/unnormalized")
    sups = {eg.key: eg.supervisions["output"] for eg in kaldi.read_egs(case / "egs.ark")}
    invalid = [key for key, sup in sups.items() if 0 in sup.fsts[0].arcs["label"]]
    np.savez("zeros.npz", **{key: np.zeros((sup.lengths[0], 96)) for key, sup in sups.items()})
    run = compute_prob(model="zeros.npz", den=case / "den.fst", egs=case / "egs.ark")
    assert 0 < len(invalid) < run.json["num_egs"] == len(sups)
    assert run.json["failed"] == [{"key": key, "status": "INVALID_GRAPH"} for key in invalid]
    assert f"{len(invalid)} sequence" in run.err
    assert f"{invalid[-1]} (INVALID_GRAPH)" in run.err


@pytest.mark.parametrize(
    "model", ["ark:r.ark", "scp:r.scp", "ark:cat r.ark |", "scp:cat r.scp |", "r.npz"]
)
def test_tables_in_any_order_with_entries_to_spare(compute_prob, model):
    outputs = dict(reversed(list(kaldi.read_matrices("output.ark")))) | {"spare": np.ones((1, 1))}
    kaldi.write_matrices("ark,scp:r.ark,r.scp", outputs)
    np.savez("r.npz", **outputs)
    run = compute_prob("--xent-outputs=output-xent.ark", model=model, egs="ark,bg:cat egs.ark |")
    assert figures(run) == pytest.approx(KALDI, abs=1e-6)


def test_repeated_egs_and_many_archives(compute_prob):
    for name in ("cegs.1.ark", "cegs.2.ark"):
        Path(name).write_bytes(Path("egs.ark").read_bytes() * 3)
    output = compute_prob(egs="ark:cegs.*.ark").json["outputs"]["output"]
    assert (output["log_prob"], output["frames"]) == pytest.approx((KALDI["output"], 6 * 382), 1e-5)


def test_standard_input_and_output_in_a_real_process(compute_prob):
    done = subprocess.run(
        [
            *(sys.executable, "-m", "chaincore.cli", "compute-prob", "--write-derivs=ark:-"),
            *(Path("output.ark").absolute(), Path("den.fst").absolute(), "ark:-"),
        ],
        input=Path("egs.ark").read_bytes(),
        capture_output=True,
        check=True,
        cwd=ROOT,
    )
    Path("derivs.ark").write_bytes(done.stdout)
    assert len(kaldi.open_table("derivs.ark")) == 16
    assert done.stderr.startswith(b"Overall log-probability for 'output'")


def test_kaldi_log_lines_have_the_parts_that_kaldis_scripts_look_for(compute_prob):
    out = compute_prob("--format=kaldi-log", "--l2-regularize=5e-5").out
    source, sentence = out.split(") Overall ")
    assert re.fullmatch(r"LOG \(nnet3.*compute-prob.*:PrintTotalStats\(\):nnet.*\.cc:\d+", source)
    assert "diagnostics.cc" in source
    like, l2, total = re.search(r"'output' is (\S+) \+ (\S+) = (\S+) per frame", sentence).groups()
    assert float(like) == KALDI["output"]
    assert float(l2) < 0
    assert float(total) == pytest.approx(float(like) + float(l2), abs=2e-6)


def test_missing_and_failed_egs_are_named(compute_prob):
    outputs = dict(kaldi.read_matrices("output.ark"))
    del outputs["valid00000-69"]
    outputs["valid00000-141"][3, 5] = np.nan
    kaldi.write_matrices("output.ark", outputs)
    run = compute_prob("--per-sequence", "rows.tsv")
    assert run.json["missing"] == ["valid00000-69"]
    assert "1 eg missing from the network outputs, and left out: valid00000-69" in run.err
    assert "valid00000-141 (NON_FINITE_INPUT)" in run.err
    assert [row["key"] for row in rows()] == list(outputs)
    assert (rows()[1]["objective"], rows()[1]["status"]) == ("", "NON_FINITE_INPUT")
    like = sum(float(row["objective"] or -10) * int(row["frames"]) for row in rows())
    assert like == pytest.approx(run.json["outputs"]["output"]["tot_like"])


@pytest.mark.parametrize("kind", ["constrained", "unconstrained"])
def test_details_of_a_minibatch_are_in_kaldis_row_order(compute_prob, kind):
    (eg,) = kaldi.read_egs(DATA / f"{kind}.merged.ark")
    singles = [matrix for _, matrix in kaldi.read_matrices("output.ark")][:3]
    output = np.stack(singles, axis=1).reshape(-1, 96)
    kaldi.write_matrices("merged.ark", {eg.key: output})
    options = "--write-derivs=ark:d.ark", "--write-den-posteriors=ark:|cat >p.ark"
    compute_prob(*options, "--per-sequence=rows.tsv", egs=DATA / f"{kind}.ark")
    expected_rows = rows()
    derivs, posteriors = (
        np.stack(list(kaldi.open_table(name).values()), axis=1).reshape(-1, 96)
        for name in ("d.ark", "p.ark")
    )
    compute_prob(
        *options, "--per-sequence=rows.tsv", model="merged.ark", egs=DATA / f"{kind}.merged.ark"
    )
    assert [row["key"] for row in rows()] == [f"{eg.key}[{n}]" for n in range(3)]
    for row, expected in zip(rows(), expected_rows, strict=True):
        assert float(row["objective"]) == pytest.approx(float(expected["objective"]))
    np.testing.assert_allclose(kaldi.open_table("d.ark")[eg.key], derivs, atol=1e-6)
    np.testing.assert_allclose(kaldi.open_table("p.ark")[eg.key], posteriors, atol=1e-6)


def test_numerator_fsts_stand_in_for_egs(compute_prob):
    write_coin_graph()
    Path("num.fsts").write_text(f'=1+1 {chain_of(1, 1)}a,"b {chain_of(2)}void {chain_of(2)}')
    y = np.array([[2.0, -1.0], [0.5, 0.0]])
    kaldi.write_matrices("y.ark", {"=1+1": y, 'a,"b': y[:1], "void": y[:0]})
    run = compute_prob(
        *("--boundary=utterance", "--leaky-hmm-coefficient=0", "--per-sequence=rows.csv"),
        *("--write-derivs=ark,t:d.txt", "--write-den-posteriors=ark:p.ark"),
        model="y.ark",
        egs="ark:num.fsts",
    )
    softmax = np.exp(y) / np.exp(y).sum(1, keepdims=True)
    table = rows("rows.csv", ",")
    assert [row["key"] for row in table] == ["'=1+1", 'a,"b']
    assert [float(row["numerator"]) for row in table] == [2.5, -1]
    assert float(table[0]["objective"]) == pytest.approx(np.log(2 * softmax[:, 0]).mean(), abs=1e-6)
    np.testing.assert_allclose(kaldi.open_table("p.ark")["=1+1"], softmax, atol=1e-6)
    np.testing.assert_allclose(kaldi.open_table("d.txt")["=1+1"], [1, 0] - softmax, atol=1e-6)
    assert run.json["skipped"] == ["void"]


def test_a_positive_objective_is_flagged_even_beside_failures(compute_prob):
    write_coin_graph()
    Path("num.fsts").write_text(f"a {chain_of(1)}b {chain_of(1, 1)}")
    kaldi.write_matrices("y.ark", {"a": [[5.0, -5.0]], "b": [[0.0, 0.0]]})
    run = compute_prob(model="y.ark", egs="ark:num.fsts")
    assert figures(run)["output"] < 0
    assert run.err.count("is positive") == 1


def test_totals_are_kept_by_output_name(compute_prob):
    write_coin_graph()
    a, b = (text_output(chain_of(1), 1, name=name) for name in ("output-0", "output-1"))
    Path("two.ark").write_text(text_eg("x", a) + text_eg("y", b) + text_eg("z", a, b))
    np.savez("y.npz", x=[[[0.0, 1.0]]], y=[[0.0, 2.0]], z=[[0.0, 2.0]])
    compute_prob(model="y.npz", egs="two.ark").assert_refused("'z'", "--output-name")
    run = compute_prob("--output-name=output-1", model="y.npz", egs="two.ark")
    assert (run.json["skipped"], run.json["outputs"]["output-1"]["frames"]) == (["x"], 2)
    Path("two.ark").write_text(text_eg("x", a) + text_eg("y", b))
    found = figures(compute_prob(model="y.npz", egs="two.ark"))
    assert found["output-0"] - found["output-1"] == pytest.approx(
        math.log((1 + math.e**2) / (1 + math.e)), abs=1e-6
    )


def test_egs_of_any_length_fill_whole_tiles():
    items = [Item(str(i), "output", None, np.zeros((1, 1 + i % 5, 2)), None) for i in range(150)]
    assert [len(batch.lengths) for batch in gather(items, 64)] == [64, 64, 22]
    long = [Item("k", "output", None, np.broadcast_to(0.0, (1, 2000, 5000)), None)] * 40
    assert [len(batch.lengths) for batch in gather(long, 64)] == [16, 16, 8]


def test_kaldis_other_options(compute_prob, chaincore):
    Path("conf").write_text("# a comment\n--leaky_hmm_coefficient=0.1  # leak\n--verbose=1\n")
    run = chaincore(
        *("compute-prob", "--config=conf", "--batchnorm-test-mode", "--dropout-test-mode=true"),
        *("--optimization.optimize=false", "--lwf-scale=0.0", "--print-args=false"),
        *("--format=json", "ark:output.ark", "cat den.fst |", "ark:egs.ark"),
    )
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-6)
    assert "--xent-outputs" in compute_prob("--xent-regularize=0.1").err


@pytest.mark.parametrize(
    ("options", "arguments", "phrases"),
    [
        ([], {"egs": "ark:head -c 30000 egs.ark |"}, ["entry 'valid0", "offset", "cut short"]),
        ([], {"egs": "ark:cat egs.ark; exit 2 |"}, ["after entry 'valid0", "status 2"]),
        ([], {"model": "ark:cat output.ark; exit 2 |"}, ["status 2"]),
        ([], {"model": "ark:cat output.ark; printf 'cut [ 1' |"}, ["'cut'", "cut short"]),
        ([], {"egs": "ark:absent.ark"}, ["absent.ark: No such file"]),
        ([], {"egs": "ark:true |"}, ["EGS is empty"]),
        ([], {"egs": "ark:output.ark"}, ["found a matrix"]),
        ([], {"egs": DATA / "e2e.ark"}, ["no entry for 2 egs, such as 'valid00001'"]),
        ([], {"den": "final.mdl"}, ["final.mdl"]),
        ([], {"model": "ark:echo valid00000-0 [ 1 ] |"}, ["24 frames", "output has 1"]),
        ([], {"model": "ark:-", "egs": "ark:-"}, ["standard input"]),
        (["--write-den-posteriors=ark:egs.ark"], {}, ["egs.ark would be written"]),
        (["--write-den-posteriors=ark:| false"], {}, ["status 1"]),
        (["--batchnorm-test-mode=false"], {}, ["not supported"]),
        (["--lwf-scale=0.5"], {}, ["not supported"]),
        (["--l2-regularise=1"], {}, ["--l2-regularize"]),
        (["--leaky-hmm-coefficient=2"], {}, ["leaky_hmm_coefficient"]),
    ],
)
def test_a_mistake_gets_one_line_no_total_and_no_files(compute_prob, options, arguments, phrases):
    before = set(Path().iterdir())
    outputs = "--per-sequence=rows.tsv", "--write-derivs=ark,scp:d.ark,d.scp"
    compute_prob(*outputs, *options, **arguments).assert_refused(*phrases)
    assert set(Path().iterdir()) == before


def test_a_nan_in_an_xent_output_fails_its_sequence_alone(compute_prob):
    xent = dict(kaldi.read_matrices("output-xent.ark"))
    bad = list(xent)[3]
    np.savez("nan.npz", **xent | {bad: xent[bad] * np.nan})
    run = compute_prob("--xent-outputs=nan.npz")
    assert json.loads(run.out)["failed"] == [{"key": bad, "status": "NON_FINITE_INPUT"}]
    assert np.isfinite(list(figures(run).values())).all()
    assert bad in run.err


def test_a_damaged_npz_file(compute_prob):
    np.savez("y.npz", **dict(kaldi.read_matrices("output.ark")))
    data = Path("y.npz").read_bytes()
    for damaged in (data[:-100], data[:500] + b"oops" + data[504:]):
        Path("y.npz").write_bytes(damaged)
        compute_prob(model="y.npz").assert_refused("y.npz is damaged")


def test_an_output_that_no_eg_has_is_named(chaincore):
    run = chaincore("compute-prob", "--output-name=foo", "final.mdl", "den.fst", "egs.ark")
    run.assert_refused("nothing was scored", "'foo'")


def batch_lengths(lengths, pdfs=3592):
    items = [Item("k", "output", None, np.broadcast_to(0.0, (1, n, pdfs)), None) for n in lengths]
    return [batch.lengths for batch in gather(items, 64)]


def test_a_batchs_memory_follows_its_frames():
    assert batch_lengths([100] * 63 + [6000]) == [[100] * 63, [6000]]
    for lengths in ([6000] + [100] * 63, [100, 6000] * 20, [20_000] * 20):
        batches = batch_lengths(lengths)
        assert [length for batch in batches for length in batch] == lengths
        for batch in batches:
            assert len(batch) * max(batch) <= min(3 * sum(batch), 2**28 / 3592)
    assert batch_lengths([10**6] * 2) == [[10**6]] * 2


@pytest.mark.parametrize("model", ["ark:t.ark", "scp:t.scp", "ark:cat t.ark |"])
@pytest.mark.parametrize("place", [0, 1, 16])
def test_a_key_twice_among_the_outputs(compute_prob, model, place):
    outputs = list(kaldi.read_matrices("output.ark"))
    outputs.insert(place, ("valid00000-0", np.zeros((24, 96))))
    kaldi.write_matrices("ark,scp:t.ark,t.scp", outputs)
    compute_prob(model=model).assert_refused("'valid00000-0' twice")


def test_a_key_may_repeat_where_it_is_clear_what_is_meant(compute_prob):
    run = compute_prob(model="ark:cat output.ark output.ark |", egs="ark:cat egs.ark egs.ark |")
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-6)
    kaldi.write_matrices("ark,scp:t.ark,t.scp", kaldi.read_matrices("output.ark"))
    run = compute_prob(model="scp:cat t.scp t.scp |")
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-6)


def test_a_key_twice_in_an_npz_file(compute_prob):
    np.savez("y.npz", **dict(kaldi.read_matrices("output.ark")))
    with zipfile.ZipFile("y.npz", "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("valid00000-0.npy", archive.read("valid00000-0.npy"))
    compute_prob(model="y.npz").assert_refused("'valid00000-0' twice")


def test_the_damaged_one_of_two_npz_files_is_blamed(compute_prob):
    np.savez("good.npz", **dict(kaldi.read_matrices("output.ark")))
    data = Path("good.npz").read_bytes()
    Path("bad.npz").write_bytes(data[:500] + b"oops" + data[504:])
    for first, second in (("bad.npz", "good.npz"), ("good.npz", "bad.npz")):
        compute_prob(f"--xent-outputs={second}", model=first).assert_refused("bad.npz is damaged")


@pytest.mark.parametrize(
    ("option", "warns"),
    [("--use-gpu=yes", 1), ("--use_gpu=wait", 1), ("--use-gpu=no", 0), ("--lwf-scale=0e0", 0)],
)
def test_asking_for_a_gpu_in_kaldis_way(compute_prob, option, warns):
    run = compute_prob(option)
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-6)
    assert run.err.count("--device") == run.err.count("\n") == warns


def test_a_gzipped_denominator_from_a_command(compute_prob):
    run = compute_prob(den="gzip -c den.fst |")
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-6)


def test_outputs_far_from_0_score_the_same_without_the_clamp(compute_prob):
    outputs = kaldi.read_matrices("ark:output.ark")
    np.savez("lowered.npz", **{key: matrix - 100 for key, matrix in outputs})
    run = compute_prob(
        "--clamp-outputs=false", "--write-den-posteriors=ark:free.ark", model="lowered.npz"
    )
    assert figures(run)["output"] == pytest.approx(KALDI["output"], abs=1e-4)
    assert figures(compute_prob(model="lowered.npz"))["output"] < -60
    compute_prob("--write-den-posteriors=ark:usual.ark")
    usual = dict(kaldi.read_matrices("ark:usual.ark"))
    for key, posteriors in kaldi.read_matrices("ark:free.ark"):
        np.testing.assert_allclose(posteriors, usual[key], atol=1e-4)


def test_the_json_keeps_the_fields_of_version_1(compute_prob):
    stored = json.loads(Path(__file__).with_name("compute_prob_v1.json").read_text())
    stored["outputs"]["output"] = pytest.approx(stored["outputs"]["output"], rel=1e-4)
    assert json.loads(compute_prob().out) == stored
