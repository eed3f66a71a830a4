"""Aligns made-up CTC outputs on one thread, beside a plain Viterbi search in NumPy."""

import resource
from functools import partial

import click
import numpy as np
from numpy.typing import NDArray

import chaincore as cc
from bench.machine import describe_machine
from bench.synthetic import ctc_numerator
from bench.timing import medians_in_turn, seconds

FRAMES_A_MINUTE, CHARACTERS_AN_HOUR, COLUMNS = 3000, 50_000, 32
BEAM, ROUNDS = 30, 3


def recording(minutes: int, misheard: float) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """A CTC transcript, and outputs in which what the model hears stands out by 10."""
    rng = np.random.default_rng(0)
    frames = minutes * FRAMES_A_MINUTE
    tokens, others = rng.integers(1, COLUMNS, (2, minutes * CHARACTERS_AN_HOUR // 60))
    heard = np.zeros(frames, int)
    places = 2 * np.sort(rng.choice(frames // 2, len(tokens), replace=False))
    heard[places] = np.where(rng.random(len(tokens)) < misheard, others, tokens)
    y = rng.standard_normal((1, frames, COLUMNS), np.float32) - 10
    y[0, np.arange(frames), heard] += 10
    return tokens, y


def plain_viterbi(tokens: NDArray[np.int64], y: NDArray[np.float32]) -> float:
    """The best path's score, from every state of CTC's band at every frame."""
    columns = np.zeros(2 * len(tokens) + 1, int)
    columns[1::2] = tokens
    skip = np.where(columns[2:] != columns[:-2], 0, -np.inf)
    score = np.full(len(columns), -np.inf)
    score[0] = 0
    for row in y[0]:
        best = score.copy()
        np.maximum(best[1:], score[:-1], out=best[1:])
        np.maximum(best[2:], score[:-2] + skip, out=best[2:])
        score = best + row[columns]
    return float(score[-2:].max())


def aligner(tokens: NDArray[np.int64], y: NDArray[np.float32]) -> partial[cc.Alignment]:
    return partial(cc.align, cc.Supervision([ctc_numerator(tokens.tolist())]), y, num_threads=1)


@click.command(help=__doc__)
@click.option("--misheard", default=0.05, show_default=True, help="The share of characters.")
def main(misheard: float) -> None:
    short = recording(6, misheard)
    six, hour = aligner(*short), aligner(*recording(60, misheard))
    if not np.isclose(six().logprob[0], plain_viterbi(*short), rtol=1e-6):
        raise click.ClickException("the plain search finds another score")
    calls = {
        "six minutes, NumPy": partial(plain_viterbi, *short),
        "six minutes, exact": six,
        "six minutes, beam": partial(six, beam=BEAM),
        "an hour, exact": hour,
        "an hour, beam": partial(hour, beam=BEAM),
    }
    times = medians_in_turn([partial(seconds, call) for call in calls.values()], ROUNDS)

    click.echo(f"{describe_machine()}; one thread")
    for name, time in zip(calls, times, strict=True):
        click.echo(f"{name:20}{time:7.3f} s")
    click.echo(f"the beam loses {hour().logprob[0] - hour(beam=BEAM).logprob[0]:g} in the hour")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    click.echo(f"the whole process's peak: {peak:.0f} MB")


if __name__ == "__main__":
    main()
