"""Times chaincore and a peer on the same input, in turns, and checks that their answers agree.

The peer is real Kaldi, PyTorch's ctc_loss for CTC numerators, or with --against another commit.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

import chaincore as cc
from bench.cases import CHUNK_LEAK, MADE_GRAPHS, WORKS, Case, Computation
from bench.machine import describe_machine
from bench.other_commit import OtherCommit
from bench.peers import Kaldi, TorchCtc, check_agreement
from bench.timing import medians_in_turn, warm_seconds


def all_cases(folder: Path) -> list[Case]:
    """Those of docs/performance.md: Kaldi's chunks, then whole utterances at default options."""
    pkwrap, en_us, wsj = (str(folder / f"{name}.den.fst") for name in ("pkwrap", "en-us", "wsj"))
    leak = cc.ChainOptions().leaky_hmm_coefficient
    return [
        *(Case(work, graph, 64, 50) for work in WORKS[:3] for graph in (pkwrap, en_us)),
        Case("denominator", "large", 64, 50),
        Case("denominator", "random-labels", 64, 50),
        Case("denominator", wsj, 128, 700),
        Case("numerator", str(folder / "wsj.num.fst"), 64, 500),
        *(
            Case("denominator", pkwrap, *shape, leak)
            for shape in ((16, 400), (8, 800), (4, 600), (4, 1500), (1, 1000))
        ),
        Case("denominator", pkwrap, 16, 400, leak, peaked=True),
        *(Case("denominator", "ctc-bigram", 16, 400, leak, peaked) for peaked in (False, True)),
        Case("ctc-numerator", "120", 16, 400),
        Case("ctc-numerator", "400", 16, 1000),
    ]


def scratch_megabytes(call: Callable[[], object]) -> float:
    """On a new thread, which holds no memory from earlier calls."""

    def profiled() -> int:
        with cc.Profile() as profile:
            call()
        return profile.scratch_bytes

    with ThreadPoolExecutor() as pool:
        return pool.submit(profiled).result() / 1e6


def compare(case: Case, threads: tuple[int, ...], rounds: int, other: OtherCommit | None) -> str:
    ours = Computation(case)
    with tempfile.TemporaryDirectory() as scratch:
        if other:
            name, theirs = other.name, [partial(other.seconds, case, count) for count in threads]
            if not abs(other.logprob(case) - ours(1)[0]) <= 1e-5 * case.batch * case.frames:
                raise click.ClickException(f"{case}: the answer differs from that of {name}")
        else:
            peer = TorchCtc(ours) if case.work == "ctc-numerator" else Kaldi(ours, Path(scratch))
            check_agreement(ours, peer)
            name, theirs = peer.name, [peer.seconds]
        timers = [partial(warm_seconds, partial(ours, count)) for count in threads]
        times = medians_in_turn([*timers, *theirs], rounds)
    our_times, their_times = times[: len(threads)], times[len(threads) :] * len(threads)
    ratios = (f"{peer / own:.3g}x" for own, peer in zip(our_times, their_times, strict=False))
    scratch_size = scratch_megabytes(partial(ours, threads[0]))
    cells = [case, name, f"{1e3 * their_times[0]:,.0f}", *ratios, f"{scratch_size:.0f}"]
    return f"| {' | '.join(map(str, cells))} |"


@click.command(help=__doc__)
@click.option("--graph", help=f"An FST, or one made here: {', '.join(MADE_GRAPHS)}.")
@click.option("--work", "works", multiple=True, default=WORKS[:2], type=click.Choice(WORKS))
@click.option("--batch", default=64, show_default=True)
@click.option("--frames", default=50, show_default=True)
@click.option("--labels", default=120, show_default=True, help="Of a CTC numerator.")
@click.option("--leak", default=CHUNK_LEAK, show_default=True)
@click.option("--peaked", is_flag=True, help="Outputs like a trained model's.")
@click.option(
    "--table",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Time every row of docs/performance.md instead, with the graphs in this folder.",
)
@click.option("--only", default="", help="Of those rows, the ones whose name has this text.")
@click.option("--against", metavar="COMMIT", help="The peer, on as many threads as this one.")
@click.option("--threads", multiple=True, default=[1, 2], type=int, show_default=True)
@click.option("--repeats", default=9, show_default=True, help="In each, both are timed.")
def main(
    graph: str | None,
    works: tuple[str, ...],
    batch: int,
    frames: int,
    labels: int,
    leak: float,
    peaked: bool,
    table: Path | None,
    only: str,
    against: str | None,
    threads: tuple[int, ...],
    repeats: int,
) -> None:
    graphs = {"numerator": graph or "utterance", "ctc-numerator": str(labels)}
    cases = [
        Case(work, graphs.get(work, graph or "production"), batch, frames, leak, peaked)
        for work in works
    ]
    other = OtherCommit(against) if against else None
    columns = [
        "Work",
        "Peer",
        "Peer, ms",
        *(f"{count} thread(s)" for count in threads),
        "Scratch, MB",
    ]
    click.echo(f"{describe_machine()}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for case in all_cases(table) if table else cases:
        if only in str(case):
            click.echo(compare(case, threads, repeats, other))


if __name__ == "__main__":
    main()
