"""Word times, numerals and confidences, with wav2vec2 on real speech.

LIBRISPEECH holds that model's outputs: logprobs.npz, vocab.json and text. No figure here depends on
the machine's speed.
"""

from pathlib import Path

import click
import numpy as np

from bench.known_speech import MFA_RECORDINGS, Heard, Speech, librispeech, mfa_recording
from chaincore._huggingface import CtcModel, download

CHANGED_SHARE, TRIALS = 0.03, 10
_Folder = click.Path(exists=True, file_okay=False, path_type=Path)


def times(heard: Heard, words: list[str]) -> np.ndarray:
    return np.array([(word["start"], word["end"]) for word in heard.align(words)])


def with_numerals(heard: Heard, words: list[str], trials: int) -> tuple[float, float]:
    """The shares of the other words, and of the numerals, whose two ends stay within 0.1 s."""
    rng, plain, others, numerals = np.random.default_rng(0), times(heard, words), [], []
    for _ in range(trials):
        is_numeral = rng.permutation(len(words)) < CHANGED_SHARE * len(words)
        written = np.where(is_numeral, rng.integers(2000, size=len(words)).astype(str), words)
        stays = np.abs(times(heard, written.tolist()) - plain).max(axis=1) <= 0.1
        others += stays[~is_numeral].tolist()
        numerals += stays[is_numeral].tolist()
    return float(np.mean(others)), float(np.mean(numerals))


def with_wrong_words(heard: Heard, words: list[str], trials: int) -> tuple[np.ndarray, np.ndarray]:
    """The confidences of the words that were swapped for others, and those of the rest."""
    rng, wrong, right = np.random.default_rng(0), [], []
    for _ in range(trials):
        is_swapped = rng.permutation(len(words)) < CHANGED_SHARE * len(words)
        written = np.where(is_swapped, rng.permutation(words), words)
        confidences = np.array([word["confidence"] for word in heard.align(written.tolist())])
        wrong += confidences[written != words].tolist()
        right += confidences[written == words].tolist()
    return np.array(wrong), np.array(right)


def hear(speech: Speech, name: str) -> Heard:
    folder = download(name)
    model = CtcModel(folder)
    return Heard([str(folder)], model.outputs(speech.samples, speech.rate), model.frame_shift)


@click.command(help=__doc__)
@click.argument("folder", metavar="LIBRISPEECH", type=_Folder)
@click.option("--mfa", type=_Folder, help="tests/data of the Montreal Forced Aligner's source.")
@click.option("--model", default="facebook/wav2vec2-base-960h", show_default=True)
def main(folder: Path, mfa: Path | None, model: str) -> None:
    heard, texts, _ = librispeech(folder)
    words = [word for text in texts for word in text]
    others, numerals = with_numerals(heard, words, TRIALS)
    click.echo(f"Within 0.1 s: {numerals:.1%} of the numerals, and {others:.1%} of the other words")
    wrong, right = with_wrong_words(heard, words, TRIALS)
    click.echo(
        f"A swapped word ranks below a right one in {(wrong[:, None] < right).mean():.1%} of "
        f"pairs. Below 0.01 are {(wrong < 0.01).mean():.1%} of the swapped words, and "
        f"{(right < 0.01).mean():.1%} of the rest"
    )
    if mfa:
        recordings = [mfa_recording(mfa, name) for name in MFA_RECORDINGS]
        found = np.concatenate(
            [times(hear(each, model), [word.text for word in each.words]) for each in recordings]
        )
        theirs = np.array([word[1:] for each in recordings for word in each.words])
        starts, ends = (np.abs(found - theirs).round(6) <= 0.05).mean(axis=0)
        click.echo(
            f"Within 50 ms of the Montreal Forced Aligner, of {len(found)} words: {starts:.1%} of "
            f"the starts and {ends:.1%} of the ends. They have "
            f"{np.diff(found).sum() / np.diff(theirs).sum():.0%} of its length"
        )


if __name__ == "__main__":
    main()
