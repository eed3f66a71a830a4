"""Times the denominator on a GPU beside two baselines. bench/gpu.sh builds what this needs.

It fails if an answer is wrong, and never for speed.
"""

import statistics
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
LONGEST_CHUNK = 150  # frames; longer sequences get the numerators of whole utterances
SHAPES = ("128x50", "16x500", "8x800", "4x1500")
COLUMNS = (
    "Graph",
    "Batch",
    "Denominator, ms",
    "Kaldi's scheme",
    "torch.sparse",
    "Speed-up",
    "Whole loss",
    "Of it, host",
)


def median_ms(work: Callable[[], object], repeat: int, *, waits: bool = True) -> float:
    """Until the GPU is done or, without `waits`, until the host is."""
    seconds = []
    for _ in range(1 + repeat):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        if waits:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[1:])


def ours(den: cc.DenominatorGraph, y: Tensor) -> tuple[Tensor, Tensor]:
    lengths = torch.full((len(y),), y.shape[1], dtype=torch.int32)
    logprob, posteriors, _ = torch.ops.chaincore.denominator(
        y, lengths, denominator_key(den), option_values(leaky_hmm_coefficient=LEAK), True
    )
    return logprob, posteriors


def training_step(den: cc.DenominatorGraph, sup: cc.Supervision, y: Tensor) -> None:
    opts = cc.ChainOptions(leaky_hmm_coefficient=LEAK)
    chain_loss(opts, den, sup, y.detach().requires_grad_()).backward()


def numerators(batch: int, frames: int, pdfs: int) -> cc.Supervision:
    rng = np.random.default_rng(0)
    if frames <= LONGEST_CHUNK:
        return cc.Supervision(
            [synthetic.lattice_numerator(rng, frames, pdfs) for _ in range(batch)]
        )
    return cc.Supervision(
        [synthetic.looping_numerator(rng, frames // 3, pdfs) for _ in range(batch)]
    )


def check(name: str, answer: tuple[Tensor, Tensor], cpu: cc.ForwardBackwardResult) -> None:
    logprob, posteriors = (tensor.cpu().numpy() for tensor in answer)
    errors = np.abs(logprob - cpu.logprob).max(), np.abs(posteriors - cpu.posteriors).max()
    if not (errors[0] <= 1e-4 + 1e-6 * posteriors.shape[1] and errors[1] <= 1e-4):
        raise click.ClickException(
            f"{name} disagrees with the CPU: log-probabilities by {errors[0]:.1e}, "
            f"posteriors by {errors[1]:.1e}"
        )


def measure(
    den: cc.DenominatorGraph,
    baselines: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]],
    shape: tuple[int, int],
    repeat: int,
    device: str = "cuda",
) -> list[str]:
    """The cells of one row, from the third on."""
    outputs = synthetic.random_outputs(*shape, den.num_pdfs)
    cpu = cc.denominator_forward_backward(den, outputs, leaky_hmm_coefficient=LEAK)
    y = torch.tensor(outputs, device=device)
    times = []
    for name, run in {"chaincore": partial(ours, den), **baselines}.items():
        check(name, run(y), cpu)
        times.append(median_ms(partial(run, y), repeat))
    step = partial(training_step, den, numerators(*shape, den.num_pdfs), y)
    return [
        *(f"{ms:.2f}" for ms in times),
        f"{min(times[1:]) / times[0]:.1f}x",
        *(f"{median_ms(step, repeat, waits=waits):.2f}" for waits in (True, False)),
    ]


def print_row(cells: list[str]) -> None:
    widths = (max(len(column), 9) for column in COLUMNS)
    click.echo("| " + " | ".join(map(str.rjust, cells, widths)) + " |")


@click.command(help=__doc__)
@click.argument("graphs", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--kaldi-scheme", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--shape", "shapes", multiple=True, default=SHAPES, help="BATCHxFRAMES")
@click.option("--repeat", default=7)
def main(
    graphs: tuple[Path, ...], kaldi_scheme: Path, shapes: tuple[str, ...], repeat: int
) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("torch sees no GPU")
    click.echo(f"{torch.cuda.get_device_name()}; torch {torch.__version__}; {describe_machine()}\n")
    print_row(list(COLUMNS))
    print_row(["--:"] * len(COLUMNS))
    for path in graphs or [None]:
        fst = cc.Fst.read(path) if path else synthetic.ngram_denominator()
        den = cc.DenominatorGraph(fst)
        baselines = {
            "Kaldi's scheme": KaldiScheme(fst, LEAK, "cuda", kaldi_scheme),
            "torch.sparse": SparseProducts(fst, LEAK, "cuda"),
        }
        for shape in shapes:
            batch, frames = map(int, shape.split("x"))
            name = path.name.split(".")[0] if path else "synthetic"
            print_row([name, shape, *measure(den, baselines, (batch, frames), repeat)])


if __name__ == "__main__":
    main()
