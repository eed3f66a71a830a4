"""How time and scratch memory follow the batch's shape and the instruction set."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np

import chaincore as cc
from bench.cases import CHUNK_LEAK, read_graph
from bench.kaldi_peer import ask_oracle, kaldi_prefix
from bench.machine import describe_machine
from bench.objective import scratch_megabytes
from bench.synthetic import random_outputs
from bench.timing import medians_in_turn, seconds, warm_seconds

ROUNDS = 7


def denominator_call(
    den: cc.DenominatorGraph, lengths: list[int], threads: int, isa: str
) -> Callable[[], None]:
    y = random_outputs(len(lengths), max(lengths), den.num_pdfs)

    def call() -> None:
        os.environ["CHAINCORE_ISA"] = isa
        cc.denominator_forward_backward(
            den, y, lengths, leaky_hmm_coefficient=CHUNK_LEAK, num_threads=threads
        )

    return call


def compare_loading(path: Path, pdfs: int) -> None:
    """Kaldi's is that of a one-frame call, less the same call on a graph of one state."""
    oracle, y = kaldi_prefix() / "bin" / "oracle", random_outputs(1, 1, pdfs)
    tiny = path.with_name("tiny.fst")
    cc.Fst.from_arcs([(0, 0, 1, 0.0)], {0: 0.0}).write(tiny)
    kaldi = partial(ask_oracle, oracle, "den", nnet_output=y, derivs=False)
    calls = [partial(kaldi, path), partial(kaldi, tiny), partial(cc.DenominatorGraph, path)]
    whole, start_up, ours = medians_in_turn([partial(seconds, call) for call in calls], ROUNDS)
    click.echo(f"loading: {1e3 * ours:.0f} ms, {(whole - start_up) / ours:.1f}x Kaldi")


@click.command(help=__doc__)
@click.option("--graph", default="production", show_default=True, help="As in bench.objective.")
@click.option("--threads", default=1, show_default=True)
def main(graph: str, threads: int) -> None:
    click.echo(f"{describe_machine()}; {threads} thread(s)")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.fst"
        read_graph(graph).write(path)
        den = cc.DenominatorGraph(path)
        compare_loading(path, den.num_pdfs)
    best_isa, usual_lengths = cc.build_info()["isa"], [50] * 64
    usual = denominator_call(den, usual_lengths, threads, best_isa)

    def report(name: str, lengths: list[int], isa: str = best_isa) -> None:
        call = denominator_call(den, lengths, threads, isa)
        base, time = medians_in_turn([partial(warm_seconds, c) for c in (usual, call)], ROUNDS)
        ratio = (time / sum(lengths)) / (base / sum(usual_lengths))
        click.echo(
            f"{name:<20}{1e3 * time:8.1f} ms  {ratio:5.2f}x the time a frame of 64 x 50  "
            f"{scratch_megabytes(call):4.0f} MB of scratch"
        )

    for batch, frames in ((17, 50), (32, 50), (256, 50), (64, 275), (16, 5000)):
        report(f"{batch} x {frames}", [frames] * batch)
    report("64 x (50 to 500)", np.random.default_rng(0).integers(50, 501, 64).tolist())
    for isa in cc.build_info()["available_isas"]:
        report(f"64 x 50, {isa}", usual_lengths, isa)


if __name__ == "__main__":
    main()
