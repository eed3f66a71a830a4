"""From token ids to the gradient, on one thread: CTC, and LF-MMI on word pieces."""

import warnings
from collections.abc import Callable
from functools import partial

import click
import numpy as np
import torch

import chaincore as cc
from bench.machine import describe_machine
from bench.synthetic import word_piece_corpus
from bench.timing import medians_in_turn, warm_seconds
from chaincore.prepare import GraphCompiler
from chaincore.torch import MmiLoss, ctc_loss

BATCH = 16
# The columns, the frames, and the tokens in the longest target.
CTC_ROWS = {
    "characters": (32, 600, 180),
    "500 pieces": (500, 300, 70),
    "5,000 pieces": (5000, 300, 45),
}

Loss = Callable[..., torch.Tensor]
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]


def make_batch(targets: list[list[int]], frames: int, columns: int) -> Batch:
    logits = 2 * torch.randn(frames, BATCH, columns, generator=torch.Generator().manual_seed(0))
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, targets)), batch_first=True)
    counts = torch.tensor(list(map(len, targets)))
    return logits.log_softmax(2).requires_grad_(), ids, torch.full((BATCH,), frames), counts


def step(loss: Loss, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    value = loss(*batch)
    return value.detach(), torch.autograd.grad(value, batch[0])[0]


def time_steps(losses: list[Loss], batch: Batch, repeats: int) -> list[float]:
    timers = [partial(warm_seconds, partial(step, loss, batch)) for loss in losses]
    return medians_in_turn(timers, repeats)


def report(name: str, peer: str, seconds: list[float]) -> None:
    ours, theirs = seconds
    click.echo(f"{name:22}{1e3 * ours:8.1f}  {peer:17}{1e3 * theirs:8.1f}{theirs / ours:7.1f}")


def compare_ctc(name: str, repeats: int) -> None:
    rng = np.random.default_rng(0)
    columns, frames, longest = CTC_ROWS[name]
    counts = rng.integers(3 * longest // 4, longest + 1, BATCH)
    batch = make_batch([rng.integers(1, columns, n).tolist() for n in counts], frames, columns)
    losses: list[Loss] = [ctc_loss, torch.nn.functional.ctc_loss]
    torch.testing.assert_close(*(step(loss, batch)[0] for loss in losses), rtol=1e-5, atol=0)
    report(f"CTC, {name}", "torch's ctc_loss", time_steps(losses, batch, repeats))


def compare_mmi(repeats: int) -> None:
    """The peer is the same loss with every pair of the text as an arc."""
    columns, frames, _ = CTC_ROWS["5,000 pieces"]
    corpus = word_piece_corpus(columns)
    estimate = partial(GraphCompiler.estimate, corpus, topology="ctc", order=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cc.ChainWarning)  # that the unpruned one is slow
        losses: list[Loss] = [MmiLoss(estimate(max_ngrams=100_000)), MmiLoss(estimate())]
    batch = make_batch([row.tolist() for row in corpus[:BATCH]], frames, columns)
    if not all(0 < step(loss, batch)[0] < torch.inf for loss in losses):
        raise click.ClickException("a loss is not positive and finite")
    report("LF-MMI, 100,000 pairs", "unpruned bigram", time_steps(losses, batch, repeats))


@click.command(context_settings={"show_default": True})
@click.option("--repeats", default=5)
def main(repeats: int) -> None:
    """Time a forward and a backward pass over 16 utterances."""
    torch.set_num_threads(1)
    click.echo(f"{describe_machine()}; torch {torch.__version__}")
    click.echo(f"{'work':22}{'ms':>8}  {'peer':17}{'ms':>8}{'ratio':>7}")
    for name in CTC_ROWS:
        compare_ctc(name, repeats)
    compare_mmi(repeats)


if __name__ == "__main__":
    main()
