import subprocess
import sys

from tests.training import DEMO

TRAIN_AND_FORGET = """
import jax, numpy as np
import chaincore as cc
from chaincore.jax import chain_loss

den = cc.DenominatorGraph("den.fst")
sup = next(cc.kaldi.read_egs("ark:egs.ark")).supervisions["output"]
gradient = jax.jit(jax.grad(lambda y, sup: chain_loss(cc.ChainOptions(), den, sup, y).sum()))

def main():
    y = np.zeros((len(sup), sup.lengths.max(), den.num_pdfs), np.float32)
    for _ in range(100):
        y = y - 0.01 * gradient(y, sup)

main()
"""


def test_a_program_may_end_before_its_steps_have_run():
    done = subprocess.run(
        [sys.executable, "-c", TRAIN_AND_FORGET], cwd=DEMO, capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")
