"""What inputs that strain float32 cost, against their easy neighbours."""

from collections.abc import Callable, Iterator
from functools import partial

import click
import numpy as np

import chaincore as cc
from bench.cases import read_graph
from bench.machine import describe_machine
from bench.synthetic import ctc_bigram, random_outputs
from bench.timing import medians_in_turn, warm_seconds
from chaincore.prepare import GraphCompiler

Call = Callable[..., cc.ForwardBackwardResult]
ROUNDS = 3


def neighbours(graph: str) -> Iterator[tuple[str, Call, Call]]:
    """A name, the hard call and the easy one."""
    score = partial(cc.denominator_forward_backward, cc.DenominatorGraph(read_graph(graph)))
    for batch in (4, 16):
        y = random_outputs(batch, 1001, score.args[0].num_pdfs)
        yield f"{batch} x 1,001 frames, not 1,000", partial(score, y), partial(score, y[:, :1000])

    score = partial(score.func, cc.DenominatorGraph(ctc_bigram(), boundary="utterance"))
    high, lower = (random_outputs(16, 100, 501) for _ in range(2))
    high[:, 50, 7], lower[:, 50, 7] = 30, 28
    yield "a CTC bigram; one logit of 30, not 28", partial(score, high), partial(score, lower)

    rng = np.random.default_rng(0)
    transcripts = rng.zipf(1.3, (3000, 30)) % 40 + 1
    den = GraphCompiler.estimate(transcripts.tolist(), topology="ctc").denominator
    y = np.full((16, 400, den.num_pdfs), -30, np.float32)
    np.put_along_axis(y, rng.integers(den.num_pdfs, size=(16, 400, 1)), 0, axis=2)
    easy = partial(score.func, den, y)
    yield (
        "a CTC 4-gram, unseen tokens; leak 0, not 1e-5",
        partial(easy, leaky_hmm_coefficient=0),
        easy,
    )


@click.command(help=__doc__)
@click.option("--graph", default="production", show_default=True, help="As in bench.objective.")
@click.option("--threads", default=1, show_default=True)
def main(graph: str, threads: int) -> None:
    click.echo(f"{describe_machine()}; {threads} thread(s)")
    for name, *calls in neighbours(graph):
        timers = [partial(warm_seconds, partial(call, num_threads=threads)) for call in calls]
        hard, easy = medians_in_turn(timers, ROUNDS)
        click.echo(f"{name:<48}{hard / easy:5.2f}x")


if __name__ == "__main__":
    main()
