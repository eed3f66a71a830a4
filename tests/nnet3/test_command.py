import re
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from chaincore import Fst, kaldi
from chaincore._jobs.score import nnet_model
from chaincore._nnet3 import network as _network
from tests.cli import conftest
from tests.nnet3.test_reading import MODEL
from tests.outside import kaldi_program, shared_path

chaincore, compute_prob = conftest.chaincore, conftest.compute_prob

REGULARIZED = ["--l2-regularize=5e-05", "--leaky-hmm-coefficient=0.1", "--xent-regularize=0.1"]


def figures(log):
    found = re.findall(r"for '(\S+)' is (\S+)(?: \+ (\S+) = \S+)? per frame, over (\d+)", log)
    assert found, log
    return [float(value or 0) for _, *values in sorted(found) for value in values]


@pytest.mark.parametrize("model", ["final.mdl", "cat final.mdl |"])
def test_the_demo_model(chaincore, model):
    run = chaincore("compute-prob", *REGULARIZED[1:], model, "den.fst", "ark:egs.ark")
    assert figures(run.out) == pytest.approx([-0.134708, 0, 382, -0.837136, 0, 382], abs=2e-6)
    assert run.err == ""


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_the_groups_and_leave_blas_as_it_was(compute_prob, monkeypatch, threads):
    monkeypatch.setattr(_network, "_GROUP_FRAMES", 100)
    before = threadpool_info()
    run = compute_prob(f"--num-threads={threads}", "--format=text", model="final.mdl")
    assert figures(run.out) == pytest.approx([-0.134708, 0, 382], abs=2e-6)
    assert threadpool_info() == before


@pytest.mark.parametrize("window", [1, 100, 10_000])
def test_egs_keep_their_order_and_their_outputs(compute_prob, monkeypatch, window):
    monkeypatch.setattr(nnet_model, "_WINDOW_FRAMES", window)
    tables = []
    for model in ("final.mdl", "ark:output.ark"):
        run = compute_prob("--write-derivs=ark:derivs.ark", model=model)
        assert list(run.json["outputs"]) == ["output"]
        tables.append(list(kaldi.read_matrices("ark:derivs.ark")))
    for (key, deriv), (expected_key, expected) in zip(*tables, strict=True):
        assert key == expected_key
        assert abs(deriv - expected).max() < 1e-4


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "e2e"])
@pytest.mark.parametrize("egs", ["egs", "merged", "text"])
@pytest.mark.parametrize("model", ["final.mdl", "final.raw"])
def test_kaldis_figures(chaincore, model, kind, egs):
    case = shared_path("data/kaldi_case")
    files = case / model, case / "den.fst", f"ark:{case}/{kind}/{egs}.ark"
    for name, options in (("regularized", REGULARIZED), ("default", [])):
        log = (case / kind / f"compute_prob.{egs}.{name}.log").read_text()
        run = chaincore("compute-prob", *options, *files)
        assert figures(run.out) == pytest.approx(figures(log), abs=2e-5)


@pytest.mark.parametrize("kind", ["constrained", "e2e"])
def test_kaldis_figures_for_a_cnn(chaincore, kind):
    case = shared_path("data/kaldi_case")
    files = case / "cnn_tdnnf.raw", case / "den.fst", f"ark:{case}/{kind}/egs.ark"
    log = (case / kind / "compute_prob.cnn_tdnnf.regularized.log").read_text()
    run = chaincore("compute-prob", *REGULARIZED, *files)
    assert figures(run.out) == pytest.approx(figures(log), abs=2e-5)


def test_a_recipes_command_line(chaincore):
    copy, copy_egs, merge = (
        kaldi_program(f"nnet3-{name}") for name in ("am-copy", "chain-copy-egs", "chain-merge-egs")
    )
    run = chaincore(
        "compute-prob",
        *REGULARIZED[1:],
        f"'{copy}' --raw=true final.mdl - |",
        "den.fst",
        f"ark,bg:'{copy_egs}' ark:egs.ark ark:- | '{merge}' --minibatch-size=1:64 ark:- ark:- |",
    )
    assert figures(run.out) == pytest.approx([-0.134708, 0, 382, -0.837136, 0, 382], abs=2e-6)


def test_a_model_goes_to_the_workers(chaincore):
    pytest.importorskip("distributed")
    arguments = "cat final.mdl |", "den.fst", "ark:egs.ark", "ark:egs.ark"
    run = chaincore("compute-prob", "--jobs=2", "--leaky-hmm-coefficient=0.1", *arguments)
    assert figures(run.out) == pytest.approx([-0.134708, 0, 764], abs=2e-6)


@pytest.mark.parametrize(
    ("options", "model", "phrase"),
    [
        (["--batchnorm-test-mode=false"], "final.mdl", "test mode"),
        (["--dropout-test-mode=false"], "final.mdl", "test mode"),
        (["--xent-outputs=ark:output-xent.ark"], "final.mdl", "not with a model"),
        ([], "absent.mdl", "absent.mdl"),
        ([], "den.fst", "expected <Nnet3>"),
        ([], "head -c 100000 final.mdl |", "cut short"),
        ([], "cat final.mdl; exit 4 |", "status 4"),
    ],
)
def test_refusals(compute_prob, options, model, phrase):
    compute_prob(*options, model=model).assert_refused(phrase)


def test_models_and_egs_that_do_not_go_together(compute_prob, tmp_path):
    other = tmp_path / "other.raw"
    other.write_text(MODEL.replace("name=output-xent", "name=spare"))
    compute_prob(model=other).assert_refused("'valid00000-0'", "takes 'input' as")
    compute_prob("--xent-regularize=0.1", model=other).assert_refused("no output 'output-xent'")
    kaldi.write_fsts("ark:num.fsts", [("a", Fst.from_arcs([(0, 0, 1, 0.0)], {0: 0.0}))])
    compute_prob(model="final.mdl", egs="ark:num.fsts").assert_refused("not bare FSTs")


@pytest.mark.parametrize(("name", "warns"), [(b"ivector", True), (b"__LWF-posteriors", False)])
def test_an_input_that_the_model_lacks(compute_prob, name, warns):
    Path("egs.ark").write_bytes(Path("egs.ark").read_bytes().replace(b"ivector", name))
    Path("plain.raw").write_text(
        "<Nnet3>\ninput-node name=input dim=13\n"
        "output-node name=output input=Append(input, Const(0, 83))\n<NumComponents> 0 </Nnet3>"
    )
    run = compute_prob(model="plain.raw")
    assert len(run.json["warnings"]) == run.err.count("the input 'ivector'") == warns
