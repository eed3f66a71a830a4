"""A training step of `Nnet3Module` against one of `nnet3-chain-train`, with the same threads.

The model is a full-size TDNN-F that Kaldi initialises, and the minibatch is 64 chunks of 50 output
frames. A step reads the minibatch, computes both objectives with batch norm in training mode, and
updates every parameter. By default both sides take plain gradient steps, which is Kaldi at its
fastest, and the first must give the same parameters. Later steps are not compared, since a new
network magnifies rounding: float32 and float64 are a third of an update apart after four.
"""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import click
import torch

import chaincore as cc
from bench.compute_prob import CHUNK, OPTIONS, make_experiment
from bench.kaldi_peer import kaldi_prefix
from bench.machine import describe_machine
from bench.timing import medians_in_turn
from chaincore import kaldi
from chaincore.torch import ChainLoss, Nnet3Module

CHUNKS, LEARNING_RATE = 64, 1e-5
OPTS = cc.ChainOptions(l2_regularize=5e-5, leaky_hmm_coefficient=0.1, xent_regularize=0.1)


class KaldiTrainer:
    """nnet3-chain-train, fed through a pipe so that it takes one step at a time.

    It waits for the end of a minibatch that it has almost read. Once it has that, it takes its
    step before it reads on, so writing the next minibatch lasts as long as the step.
    """

    def __init__(self, folder, environment):
        minibatch = (folder / "minibatch").read_bytes()
        self._most, self._end = minibatch[:-8], minibatch[-8:]
        options = ["--use-gpu=no", "--max-param-change=0", *OPTIONS]
        self._process = subprocess.Popen(
            ["nnet3-chain-train", *options, "start.raw", "den.fst", "ark:-", "kaldi.raw"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._send(self._most)

    def _send(self, data):
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def step(self):
        self._send(self._end + self._most)

    def cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def finish(self):
        """Takes a last step, writes kaldi.raw, and returns its mean objective."""
        log = self._process.communicate(self._end)[1].decode()
        if self._process.returncode != 0:
            raise click.ClickException(f"nnet3-chain-train failed:\n{log}")
        return float(re.search(r"Overall average objective function for 'output' is (\S+)", log)[1])


class OurTrainer:
    def __init__(self, folder, *, adam):
        self._minibatch = folder / "minibatch"
        self.module = Nnet3Module(kaldi.read_nnet(folder / "start.raw"), train_batch_norm=True)
        self._criterion = ChainLoss(OPTS, cc.DenominatorGraph(folder / "den.fst"), reduction="sum")
        optimizer = torch.optim.Adam if adam else torch.optim.SGD
        self._optimizer = optimizer(self.module.parameters(), LEARNING_RATE)

    def step(self):
        [eg] = kaldi.read_egs(self._minibatch)
        outputs = self.module(eg)
        loss, details = self._criterion(
            outputs["output"],
            eg.supervisions["output"],
            outputs["output-xent"],
            return_details=True,
        )
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return float(details.tot_like / details.tot_weight)


def prepare(folder, den_fst, environment, natural_gradient):
    def run(command):
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)

    make_experiment(folder, den_fst, CHUNKS * CHUNK, run)
    run(["nnet3-chain-merge-egs", f"--minibatch-size={CHUNKS}", "ark:egs", "ark:minibatch"])
    run(["nnet3-copy", f"--learning-rate={LEARNING_RATE}", "final.raw", "start.raw"])
    if not natural_gradient:  # Kaldi updates a component that is marked so by the plain gradient
        model = (folder / "start.raw").read_bytes()
        plain = model.replace(b"<LearningRate> ", b"<IsGradient> T<LearningRate> ")
        (folder / "start.raw").write_bytes(plain)


def difference_of_updates(folder, module):
    """The distance from our parameters to Kaldi's, over the distance that Kaldi's have moved."""
    start, theirs = (Nnet3Module(kaldi.read_nnet(folder / f)) for f in ("start.raw", "kaldi.raw"))
    start, theirs, ours = (
        torch.nn.utils.parameters_to_vector(each.parameters()).detach()
        for each in (start, theirs, module)
    )
    return float((ours - theirs).norm() / (theirs - start).norm())


def check_first_step(folder, environment, ours, *, update):
    theirs = KaldiTrainer(folder, environment).finish()
    checks = {"objective": (abs(theirs - ours.step()), 1e-4)}
    if update:
        checks["update"] = difference_of_updates(folder, ours.module), 1e-2
    for name, (difference, most) in checks.items():
        if not difference <= most:
            raise click.ClickException(f"the first {name} differs from Kaldi's by {difference:.1e}")
        click.echo(f"the first {name} is within {difference:.0e} of Kaldi's")


def timer(step, clock, steps):
    def seconds_a_step():
        start = clock()
        for _ in range(steps):
            step()
        return (clock() - start) / steps

    return seconds_a_step


@click.command(help=__doc__)
@click.argument("den_fst", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--threads", default=2, show_default=True, help="For BLAS and OpenMP, on both sides.")
@click.option("--repeats", default=3, show_default=True)
@click.option("--natural-gradient", is_flag=True, help="Kaldi's natural gradient against Adam.")
@click.option("--cpu-time", is_flag=True, help="Count CPU seconds, on a machine that is busy.")
def main(den_fst, threads, repeats, natural_gradient, cpu_time):
    click.echo(describe_machine())
    torch.set_num_threads(threads)
    environment = os.environ | {
        "PATH": f"{kaldi_prefix() / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": str(threads),
    }
    # Natural gradient renews its estimates at each of the first ten steps, then at one in four.
    warm_up, steps = (11, 4) if natural_gradient else (1, 1)
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch), den_fst, environment, natural_gradient)
        ours = OurTrainer(folder, adam=natural_gradient)
        check_first_step(folder, environment, ours, update=not natural_gradient)
        theirs = KaldiTrainer(folder, environment)
        for _ in range(warm_up):
            theirs.step()
        clocks = (theirs.cpu_seconds, time.process_time) if cpu_time else [time.perf_counter] * 2
        timers = [timer(theirs.step, clocks[0], steps), timer(ours.step, clocks[1], 1)]
        kaldi_seconds, our_seconds = medians_in_turn(timers, repeats)
        theirs.finish()
    click.echo(
        f"a step: Kaldi {kaldi_seconds:.2f} s, chaincore {our_seconds:.2f} s,"
        f" {kaldi_seconds / our_seconds:.2f}x"
    )


if __name__ == "__main__":
    main()
