"""Whole programs: DDP under torchrun, the example, and imports."""

import os
import subprocess
import sys

import pytest
import torch

from chaincore._jobs.curves import read_curves
from tests.outside import ROOT
from tests.torch import two_ranks
from tests.training import DEMO

TORCHRUN = (
    *("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"),
    *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"),
)


def run_python(*arguments):
    loopback = "lo" if sys.platform == "linux" else "lo0"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": loopback}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore:1 of 3 sequences failed")
def test_two_ranks_give_the_gradient_of_the_joined_batch(tmp_path):
    run_python(*TORCHRUN, "-m", two_ranks.__name__, tmp_path)
    model = two_ranks.make_model()
    losses = [two_ranks.score(model, *batch) for batch in two_ranks.make_batches()]
    losses.append(two_ranks.ctc_of(model, slice(2)))
    expected = [torch.autograd.grad(loss, model.weight)[0] for loss in losses]
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)


@pytest.mark.release
def test_the_example_learns_under_torchrun_and_logs_for_plot(tmp_path):
    egs = ("--train", DEMO / "egs.ark", "--valid", DEMO / "egs.ark")
    sizes = ("--epochs=12", "--batch-size=3", "--hidden=32")
    run_python(*TORCHRUN, ROOT / "examples/train_tdnn.py", DEMO / "den.fst", tmp_path, *egs, *sizes)
    curves = read_curves(tmp_path)
    assert set(curves) == {"output", "output-xent"}
    assert set(curves["output"]["train"]) == set(range(1, 13))
    assert curves["output"]["valid"][1] + 0.3 < curves["output"]["valid"]["final"] < 0
    assert (tmp_path / "final.pt").exists()


SCORE_WITH_BOTH = """
import numpy as np
from tests.training import DEN, OPTS, cc, expected_loss, make_case
case = make_case()
outputs = case.y, case.xent
with_torch = cc.torch.chain_loss(OPTS, DEN, case.sup, *map(torch.tensor, outputs), reduction="none")
with_jax = jax.jit(cc.jax.chain_loss)(OPTS, DEN, case.sup, *outputs)
np.testing.assert_allclose([with_torch, with_jax], [expected_loss(case)[0]] * 2, rtol=1e-5)
"""


@pytest.mark.parametrize(
    "order",
    ["chaincore, torch, jax", pytest.param("jax, torch, chaincore", marks=pytest.mark.release)],
)
def test_the_order_of_imports_does_not_matter(order):
    pytest.importorskip("jax")
    run_python("-c", f"import {order}{SCORE_WITH_BOTH}")


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_missing_framework_names_its_extra(framework):
    with pytest.raises(AssertionError, match=rf"pip install 'chaincore\[{framework}\]'"):
        run_python(
            "-c", f"import sys; sys.modules['{framework}'] = None; import chaincore.{framework}"
        )
