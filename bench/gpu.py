"""Times the denominator on a GPU beside two baselines. bench/gpu.sh builds what this needs."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

import chaincore as cc
from bench import synthetic
from bench.gpu_baselines import KaldiScheme, SparseProducts
from bench.machine import describe_machine
from chaincore.torch import chain_loss
from chaincore.torch._handles import denominator_key, option_values

LEAK = 0.1
TARGET = 4  # times the faster baseline


def median_ms(work: Callable[[], object], repeat: int) -> float:
    seconds = []
    for _ in range(2 + repeat):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[2:])


def ours(den: cc.DenominatorGraph, y: Tensor) -> tuple[Tensor, Tensor]:
    lengths = torch.full((len(y),), y.shape[1], dtype=torch.int32)
    logprob, posteriors, _ = torch.ops.chaincore.denominator(
        y, lengths, denominator_key(den), option_values(leaky_hmm_coefficient=LEAK), True
    )
    return logprob, posteriors


def training_step(den: cc.DenominatorGraph, sup: cc.Supervision, y: Tensor) -> None:
    opts = cc.ChainOptions(leaky_hmm_coefficient=LEAK)
    chain_loss(opts, den, sup, y.detach().requires_grad_()).backward()


def compare(
    fst: cc.Fst, kaldi_scheme: Path, *, device: str, batch: int, frames: int, repeat: int
) -> float:
    """Prints a table, and returns our speed over the faster baseline's."""
    den, rng = cc.DenominatorGraph(fst), np.random.default_rng(0)
    outputs = 2 * rng.standard_normal((batch, frames, den.num_pdfs), np.float32)
    cpu = cc.denominator_forward_backward(den, outputs, leaky_hmm_coefficient=LEAK)
    y = torch.tensor(outputs, device=device)
    contenders = {
        "chaincore": partial(ours, den),
        "Kaldi's scheme": KaldiScheme(fst, LEAK, device, kaldi_scheme),
        "torch.sparse": SparseProducts(fst, LEAK, device),
    }
    click.echo(f"{den}, {batch} x {frames}")
    click.echo(f"{'':22}{'ms':>9}{'log-probability off by':>25}{'posteriors':>12}")
    times = []
    for name, run in contenders.items():
        logprob, posteriors = (tensor.cpu().numpy() for tensor in run(y))
        errors = np.abs(logprob - cpu.logprob).max(), np.abs(posteriors - cpu.posteriors).max()
        times.append(median_ms(partial(run, y), repeat))
        click.echo(f"{name:22}{times[-1]:9.2f}{errors[0]:25.1e}{errors[1]:12.1e}")
        if not (errors[0] <= 1e-4 + 1e-6 * frames and errors[1] <= 1e-4):
            raise click.ClickException(f"{name} disagrees with the CPU")

    sup = cc.Supervision([synthetic.lattice_numerator(rng, frames, den.num_pdfs) for _ in y])
    step_ms = median_ms(partial(training_step, den, sup, y), repeat)
    click.echo(f"{'our whole loss':22}{step_ms:9.2f}")
    return min(times[1:]) / times[0]


@click.command(help=__doc__)
@click.argument("graphs", nargs=-1, type=click.Path(exists=True, dir_okay=False))
@click.option("--kaldi-scheme", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--batch", default=128)
@click.option("--frames", default=50)
@click.option("--repeat", default=20)
def main(graphs: tuple[str, ...], kaldi_scheme: Path, **sizes: int) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("torch sees no GPU")
    click.echo(f"{torch.cuda.get_device_name()}; torch {torch.__version__}; {describe_machine()}")
    ratios = []
    for path in graphs or [None]:
        click.echo(f"\n{path or 'A synthetic graph'}")
        fst = cc.Fst.read(path) if path else synthetic.ngram_denominator()
        ratios.append(compare(fst, kaldi_scheme, device="cuda", **sizes))
        click.echo(f"{ratios[-1]:.1f} times the faster baseline's speed; the target is {TARGET}")
    sys.exit(int(min(ratios) < TARGET))


if __name__ == "__main__":
    main()
