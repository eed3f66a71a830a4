"""Aligning an hour: the rate against another commit, the growth with a beam, and the memory."""

import resource
import time
from functools import lru_cache, partial

import click
import numpy as np
from numpy.typing import NDArray

import chaincore as cc
from bench.machine import describe_machine
from bench.other_commit import OtherCommit
from bench.synthetic import ctc_numerator
from bench.timing import medians_in_turn, seconds

FRAMES_A_MINUTE, CHARACTERS_AN_HOUR, COLUMNS = 3000, 50_000, 32
BEAM, ROUNDS = 30, 3


@lru_cache(maxsize=2)
def recording(minutes: int, misheard: float) -> tuple[cc.Supervision, NDArray[np.float32]]:
    """A CTC transcript, and outputs in which what the model hears stands out by 10."""
    rng = np.random.default_rng(0)
    frames = minutes * FRAMES_A_MINUTE
    tokens, others = rng.integers(1, COLUMNS, (2, minutes * CHARACTERS_AN_HOUR // 60))
    heard = np.zeros(frames, int)
    places = 2 * np.sort(rng.choice(frames // 2, len(tokens), replace=False))
    heard[places] = np.where(rng.random(len(tokens)) < misheard, others, tokens)
    y = rng.standard_normal((1, frames, COLUMNS), np.float32) - 10
    y[0, np.arange(frames), heard] += 10
    return cc.Supervision([ctc_numerator(tokens.tolist())]), y


def timed_alignment(minutes: int, misheard: float, **options: float) -> tuple[float, float]:
    """(seconds, the path's score)"""
    sup, y = recording(minutes, misheard)
    start = time.perf_counter()
    logprob = cc.align(sup, y, num_threads=1, **options).logprob[0]
    return time.perf_counter() - start, float(logprob)


@click.command(help=__doc__)
@click.option("--against", metavar="COMMIT", required=True, help="It aligns ten minutes.")
@click.option("--misheard", default=0.05, show_default=True, help="The share of characters.")
def main(against: str, misheard: float) -> None:
    peer = OtherCommit(against)
    ours = partial(timed_alignment, misheard=misheard)
    theirs = partial(peer.call, timed_alignment, 10, misheard)
    if ours(10)[1] != theirs()[1]:
        raise click.ClickException(f"{against} finds another score")
    their_ten, ten, hour = medians_in_turn(
        [lambda: theirs()[0], lambda: ours(10)[0], lambda: ours(60)[0]], ROUNDS
    )
    with_beam = [partial(cc.align, *recording(n, misheard), beam=BEAM) for n in (6, 60)]
    six_in_beam, hour_in_beam = medians_in_turn(
        [partial(seconds, f) for f in with_beam], 3 * ROUNDS
    )
    lost = ours(60)[1] - ours(60, beam=BEAM)[1]

    click.echo(f"{describe_machine()}; one thread")
    click.echo(
        f"ten minutes, exact  {ten:7.3f} s  {their_ten / ten:.1f}x {against} ({their_ten:.2f} s)"
    )
    click.echo(
        f"an hour, exact      {hour:7.3f} s  {6 * their_ten / hour:.1f}x its frames a second"
    )
    click.echo(f"six minutes, beam   {six_in_beam:7.3f} s")
    growth = hour_in_beam / six_in_beam
    click.echo(f"an hour, beam       {hour_in_beam:7.3f} s  {growth:.1f} times that; {lost:g} lost")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    click.echo(f"the whole process's peak: {peak:.0f} MB")


if __name__ == "__main__":
    main()
