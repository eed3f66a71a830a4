"""Times the denominator and its posteriors against k2 or PyChain, on one thread of the CPU.

PYTHON is an interpreter that can import the peer. Sequences run from the graph's start to its end.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np

import chaincore as cc
from bench.cases import read_graph
from bench.machine import describe_machine
from bench.synthetic import random_outputs
from bench.timing import medians_in_turn, warm_seconds

LEAKS = {"k2": 0.0, "PyChain": 1e-5}  # k2 has none, and this is PyChain's default
ROUNDS = 3


def starting_at_zero(fst: cc.Fst) -> cc.Fst:
    """As k2 needs it."""
    arcs = fst.arcs.copy()
    for end in ("src", "dst"):
        arcs[end] = (arcs[end] - fst.start) % fst.num_states
    finals = {(state - fst.start) % fst.num_states: cost for state, cost in fst.finals.items()}
    return cc.Fst.from_arcs(arcs, finals, start=0)


@click.command(help=__doc__)
@click.argument("peer", type=click.Choice(list(LEAKS)))
@click.argument("python")
@click.option("--graph", default="production", show_default=True, help="As in bench.objective.")
@click.option("--batch", default=16, show_default=True)
@click.option("--frames", default=50, show_default=True)
def main(peer: str, python: str, graph: str, batch: int, frames: int) -> None:
    fst = starting_at_zero(read_graph(graph))
    den = cc.DenominatorGraph(fst, boundary="utterance")
    y = random_outputs(batch, frames, den.num_pdfs)
    ours = partial(
        cc.denominator_forward_backward, den, y, leaky_hmm_coefficient=LEAKS[peer], num_threads=1
    )
    final_costs = np.full(fst.num_states, np.inf, np.float32)
    final_costs[list(fst.finals)] = list(fst.finals.values())
    arrays = {"arcs": fst.arcs, "final_costs": final_costs, "initial_probs": den.initial_probs}

    with tempfile.TemporaryDirectory() as scratch:
        given, answer = Path(scratch, "given.npz"), Path(scratch, "answer.npz")
        np.savez(given, y=y, leak=LEAKS[peer], **arrays)

        def their_seconds() -> float:
            script = Path(__file__).with_name("library_peer.py")
            subprocess.check_call([python, script, peer, given, answer])
            return float(np.load(answer)["seconds"])

        our_time, their_time = medians_in_turn([partial(warm_seconds, ours), their_seconds], ROUNDS)
        theirs, result = np.load(answer), ours()
        per_frame = abs(result.logprob.sum() - theirs["logprob"]) / (batch * frames)
        error = abs(result.posteriors - theirs["posteriors"]).max()
    if not (per_frame <= 1e-5 and error <= 1e-4):
        raise click.ClickException(f"{peer} differs by {per_frame:.0e} a frame, and by {error:.0e}")
    click.echo(f"{describe_machine()}\n{batch} x {frames}: {peer} takes {1e3 * their_time:,.0f} ms")
    click.echo(f"chaincore is {their_time / our_time:.3g} times as fast")


if __name__ == "__main__":
    main()
