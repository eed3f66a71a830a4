"""Word times, confidences and wildcards, with wav2vec2 on speech from eSpeak NG.

The text is the project's licence. No figure here depends on the machine's speed.
"""

import random
import re
from pathlib import Path

import click
import numpy as np

from bench.speech import Speech, Synthesiser
from chaincore.prepare import GraphCompiler, Segment
from examples.align_recording import LAG_SECONDS, WILDCARD, CtcModel

LICENSE = Path(__file__).parents[1] / "LICENSE"
MOST_WORDS_A_BREATH = 20
SWAPPED_SHARE, SWAP_TRIALS = 0.05, 20
UNTRANSCRIBED_SECONDS, WILDCARD_TRIALS = 120, 50


def read_sentences(num_words: int) -> list[list[str]]:
    sentences: list[list[str]] = []
    for clause in re.split(r"[.;:]", LICENSE.read_text().partition("1. Definitions.")[2]):
        words = re.findall(r"\b(?:[A-Z]{2,}|A)\b", clause.upper())
        for first in range(0, len(words), MOST_WORDS_A_BREATH):
            sentences.append(words[first : first + MOST_WORDS_A_BREATH])
        if sum(map(len, sentences)) >= num_words:
            break
    return sentences


class Recording:
    def __init__(self, model: CtcModel, speech: Speech) -> None:
        self.speech, self.frame_shift = speech, model.frame_shift
        self.outputs = model.outputs(speech.samples, speech.sample_rate)
        self.graphs: GraphCompiler = model.graphs(speech.words)
        self.words = self.align(speech.words)

    def align(self, words: list[str]) -> list[Segment]:
        return self.graphs.align([words], self.outputs[None], wildcard=WILDCARD)[0].words


def report_starts(recording: Recording) -> None:
    starts = np.array([word.start for word in recording.words]) * recording.frame_shift
    errors = 1000 * (starts - recording.speech.starts)
    errors = errors[~np.isnan(errors)]
    click.echo(
        f"  starts of {len(errors)} words: off by {np.abs(errors).mean():.1f} ms on average "
        f"(median {np.median(np.abs(errors)):.1f}), and {errors.mean():.1f} ms late; "
        f"off by {np.abs(errors - 1000 * LAG_SECONDS).mean():.1f} ms with the example's lag out"
    )


def report_confidences(recording: Recording, rng: random.Random) -> None:
    said, shares = recording.speech.words, []
    for _ in range(SWAP_TRIALS):
        swapped = rng.sample(range(len(said)), round(SWAPPED_SHARE * len(said)))
        written = list(said)
        for index in swapped:
            written[index] = rng.choice([word for word in said if word != said[index]])
        confidences = np.array([word.confidence for word in recording.align(written)])
        shares.append((confidences[swapped, None] < np.delete(confidences, swapped)).mean())
    click.echo(
        f"  a swapped word ranks below a right one in {np.mean(shares):.1%} of pairs "
        f"({min(shares):.1%} in the worst of {SWAP_TRIALS} trials)"
    )


def report_wildcards(recording: Recording, rng: random.Random) -> None:
    said, full = recording.speech.words, recording.words
    frames = round(UNTRANSCRIBED_SECONDS / recording.frame_shift)
    starts = np.array([word.start for word in full])
    places = np.flatnonzero(starts + frames < starts[-1]).tolist()
    if len(places) < WILDCARD_TRIALS:
        return
    moves = []
    for first in rng.sample(places, WILDCARD_TRIALS):
        stop = starts.searchsorted(starts[first] + frames)
        found = recording.align([*said[:first], WILDCARD, *said[stop:]])
        del found[first]
        pairs = zip(found, full[:first] + full[stop:], strict=True)
        moves.append([max(abs(a.start - b.start), abs(a.end - b.end)) for a, b in pairs])
    click.echo(
        f"  {UNTRANSCRIBED_SECONDS} s under a wildcard, cut at any word: no other word moved in "
        f"{sum(not any(each) for each in moves)} of {WILDCARD_TRIALS} trials; at most "
        f"{max(map(np.count_nonzero, moves))} did, by {max(map(max, moves))} frames"
    )


@click.command(help=__doc__)
@click.option("--model", "name", default="facebook/wav2vec2-base-960h", show_default=True)
@click.option("--voice", default="en-us", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(name: str, voice: str, seed: int) -> None:
    model, synthesiser, rng = CtcModel(name), Synthesiser(voice), random.Random(seed)
    for title, speech in (
        ("Whole sentences", synthesiser.fluent(read_sentences(600))),
        ("Words said alone and joined", synthesiser.joined(read_sentences(150))),
    ):
        click.echo(f"{title}, {len(speech.samples) / speech.sample_rate:.0f} s:")
        recording = Recording(model, speech)
        report_starts(recording)
        report_confidences(recording, rng)
        report_wildcards(recording, rng)


if __name__ == "__main__":
    main()
