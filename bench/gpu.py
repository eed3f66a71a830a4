"""Times on a GPU the denominator beside two baselines, CTC beside torch's, and each kernel alone.

bench/gpu.sh builds what this needs. It fails if an answer is wrong, and never for speed.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

import chaincore as cc
from bench import synthetic
from bench.gpu_baselines import KaldiScheme, SparseProducts
from bench.gpu_kernels import ctc_traffic, denominator_traffic, kernel_rows, kernel_seconds
from bench.machine import describe_machine
from chaincore.torch import chain_loss, ctc_loss
from chaincore.torch._handles import denominator_key, option_values

LEAK = 0.1
LONGEST_CHUNK = 150  # frames; longer sequences get the numerators of whole utterances
SHAPES = ("128x50", "16x500", "8x800", "4x1500")
CTC_SHAPES = ("16x400x120x501", "32x1500x300x32", "16x300x80x5001")
CTC_COLUMNS = ("Batch x frames x tokens x columns", "ctc_loss, ms", "torch's", "Speed-up")
KERNEL_COLUMNS = (
    "Work, by graph and batch",
    "Kernel, and its float type",
    "ms",
    "GB/s",
    "Of a copy's",
)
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


def ctc_steps(shape: str, device: str = "cuda") -> list[Callable[[], tuple[Tensor, Tensor]]]:
    """Our step from the ids to the gradient, and torch's. Ours is checked against float64."""
    batch, frames, tokens, columns = map(int, shape.split("x"))
    logits = torch.tensor(synthetic.random_outputs(frames, batch, columns), device=device)
    ids = torch.tensor(
        np.random.default_rng(0).integers(1, columns, (batch, tokens)), device=device
    )
    # Each gets its lengths where it is quickest to have them.
    lengths = [frames] * batch, [tokens] * batch
    on_device = [torch.tensor(values, device=device) for values in lengths]

    def step(loss: Callable[..., Tensor], y: Tensor, *lengths: object) -> tuple[Tensor, Tensor]:
        y = y.detach().requires_grad_()
        value = loss(y, ids, *lengths, reduction="sum")
        return value.detach(), torch.autograd.grad(value, y)[0]

    y, theirs = logits.log_softmax(2), torch.nn.functional.ctc_loss
    own_step = partial(step, ctc_loss, y, *on_device)
    (loss, gradient), (expected, expected_gradient) = own_step(), step(theirs, y.double(), *lengths)
    # torch's gradient also has the outputs' softmax, which a log_softmax would cancel.
    errors = (loss / expected - 1).abs(), (gradient + y.exp() - expected_gradient).abs().max()
    if not (errors[0] <= 1e-5 and errors[1] <= 1e-4):
        raise click.ClickException(
            f"ctc_loss disagrees with torch's: the loss by {errors[0]:.1e} of itself, "
            f"the gradient by {errors[1]:.1e}"
        )
    return [own_step, partial(step, theirs, y, *lengths)]


def measure_ctc(steps: Sequence[Callable[[], tuple[Tensor, Tensor]]], repeat: int) -> list[str]:
    """The cells of one row, from the second on."""
    own, theirs = (median_ms(step, repeat) for step in steps)
    return [f"{own:.2f}", f"{theirs:.2f}", f"{theirs / own:.1f}x"]


def copy_bandwidth(repeat: int) -> float:
    """The bytes a second that a plain copy reads and writes."""
    source = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    return 2e3 * len(source) / median_ms(partial(torch.empty_like(source).copy_, source), repeat)


def start_table(columns: Sequence[str]) -> Callable[[Sequence[str]], None]:
    """Prints the heading, and returns a function that prints a row."""

    def print_row(cells: Sequence[str]) -> None:
        widths = (max(len(column), 9) for column in columns)
        click.echo("| " + " | ".join(map(str.rjust, cells, widths)) + " |")

    click.echo()
    print_row(columns)
    print_row(["--:"] * len(columns))
    return print_row


@click.command(help=__doc__)
@click.argument("graphs", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--kaldi-scheme", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--shape", "shapes", multiple=True, default=SHAPES, help="BATCHxFRAMES")
@click.option(
    "--ctc-shape",
    "ctc_shapes",
    multiple=True,
    default=CTC_SHAPES,
    help="BATCHxFRAMESxTOKENSxCOLUMNS",
)
@click.option("--repeat", default=7)
def main(
    graphs: tuple[Path, ...],
    kaldi_scheme: Path,
    shapes: tuple[str, ...],
    ctc_shapes: tuple[str, ...],
    repeat: int,
) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("torch sees no GPU")
    click.echo(f"{torch.cuda.get_device_name()}; torch {torch.__version__}; {describe_machine()}")
    kernels = {}  # by work: each kernel's seconds, and its bytes

    print_row = start_table(COLUMNS)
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
            if shape in shapes[:2]:
                y = torch.tensor(
                    synthetic.random_outputs(batch, frames, den.num_pdfs), device="cuda"
                )
                kernels[f"{name} {shape}"] = (
                    kernel_seconds(partial(ours, den, y), repeat),
                    denominator_traffic(batch * frames, den.num_pdfs, fst.num_states),
                )

    print_row = start_table(CTC_COLUMNS)
    for shape in ctc_shapes:
        batch, frames, tokens, columns = map(int, shape.split("x"))
        steps = ctc_steps(shape)
        print_row([shape, *measure_ctc(steps, repeat)])
        kernels[f"CTC {shape}"] = (
            kernel_seconds(steps[0], repeat),
            ctc_traffic(batch * frames, columns, tokens),
        )

    print_row, bandwidth = start_table(KERNEL_COLUMNS), copy_bandwidth(repeat)
    for work, (seconds, traffic) in kernels.items():
        for cells in kernel_rows(seconds, traffic, bandwidth):
            print_row([work, *cells])


if __name__ == "__main__":
    main()
