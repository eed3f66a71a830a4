import sys
from pathlib import Path

import pytest

from chaincore._jobs.curves import draw, read_curves
from tests.outside import shared_path


@pytest.fixture
def experiment(compute_prob):
    Path("exp/log").mkdir(parents=True)
    for name, leak, style in [
        ("train.2", 0.1, "kaldi-log"),
        ("train.10", 0.5, "text"),
        ("valid.2", 0.1, "text"),
    ]:
        options = f"--format={style}", f"--leaky-hmm-coefficient={leak}", "--l2-regularize=1"
        run = compute_prob(*options, "--xent-outputs=output-xent.ark")
        Path(f"exp/log/compute_prob_{name}.log").write_text(run.out)
    Path("exp/log/compute_prob_valid.10.log").write_text("# Started at noon\n")


def test_our_logs_are_drawn_in_order_of_iteration(experiment):
    chain, xent = draw(read_curves(Path("exp"))).axes
    train, valid = chain.lines
    assert list(train.get_xdata()) == [2, 10]
    assert list(valid.get_ydata()) == [-0.134708]
    assert (xent.get_title(), xent.lines[0].get_ydata()[0]) == ("output-xent", -0.837136)


def test_the_picture_is_written_and_an_unfinished_log_is_named(experiment, chaincore):
    run = chaincore("plot", "exp/log")
    assert Path("compute_prob.png").read_bytes().startswith(b"\x89PNG")
    assert "compute_prob_valid.10.log" in run.err


def test_kaldis_logs():
    curves = read_curves(shared_path("data/kaldi_case"))
    assert set(curves["output-xent"]["valid"]) == {0, 1, 2, 3, 4, 5, "final"}
    assert curves["output"]["train"][1] == -0.129719


def write_diagnostics(folder, figures):
    for iteration, figure in enumerate(figures):
        for subset, offset in ("train", 0), ("heldout", -0.01):
            (folder / f"diagnostic_{subset}.{iteration}.log").write_text(
                "LOG (nnet3-chain-train2) Average objective function for 'output-default' for "
                "minibatches 0-9 is -9 over 900 frames.\n"
                "LOG (nnet3-chain-train2) Overall average objective function for 'output-default' "
                f"is {figure + offset:g} + -0.002 = {figure + offset - 0.002:g} over 950 frames.\n"
            )


def test_chain2_logs(tmp_path):
    write_diagnostics(tmp_path, [-0.5, -0.2])
    expected = {"train": {0: -0.5, 1: -0.2}, "heldout": {0: -0.51, 1: -0.21}}
    assert read_curves(tmp_path) == {"output-default": expected}


@pytest.mark.parametrize(("start", "is_shown"), [(-3, False), (-0.22, True)])
def test_iteration_0_does_not_flatten_the_curve(tmp_path, start, is_shown):
    write_diagnostics(tmp_path, [start, -0.2, -0.12, -0.1])
    [panel] = draw(read_curves(tmp_path)).axes
    bottom, top = panel.get_ylim()
    assert -0.25 < bottom < -0.21 < -0.1 < top < -0.08
    assert (bottom < start) == is_shown
    assert ("train, from -3 at iteration 0" in panel.get_legend_handles_labels()[1]) != is_shown


def test_a_folder_without_logs(chaincore):
    chaincore("plot", ".").assert_refused("no compute_prob_")


def test_the_missing_extra_is_named(experiment, chaincore, monkeypatch):
    Path("exp/log/compute_prob_valid.10.log").unlink()
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    chaincore("plot", "exp").assert_refused("pip install", "matplotlib")
