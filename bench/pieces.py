"""How well `chaincore align --format data` cuts real speech whose text is not quite right.

In each trial one passage is left out of the text, and another that was not said is put in. DATA
holds librispeech/ (wav2vec2's outputs), digits/ (clips) and kaldi_digits/ (a model of them).
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from bench.known_speech import (
    MFA_RECORDINGS,
    Heard,
    Speech,
    Word,
    joined,
    librispeech,
    mfa_recording,
    spoken_digits,
)
from bench.word_times import hear
from chaincore.kaldi import ChainModel

TOLERANCE = 0.05  # seconds of speech
_Folder = click.Path(exists=True, file_okay=False, path_type=Path)


def trials(heard: Heard, passages: Sequence[list[Word]], count: int) -> Counter[str]:
    """Counts pieces, and seconds of good speech, over all the trials."""
    rng, totals = np.random.default_rng(0), Counter[str]()
    words = [word for passage in passages for word in passage]
    for _ in range(count):
        missing, before = rng.choice(len(passages), 2, replace=False)
        if abs(missing - before) < 2:
            before = (missing + len(passages) // 2) % len(passages)
        texts = [[word.text for word in passage] for passage in passages]
        texts[missing] = []
        texts[before][:0] = rng.choice([word.text for word in words], len(passages[missing]))
        good = [word for word in words if word not in passages[missing]]
        totals["good"] += sum(word.end - word.start for word in good)
        for piece in heard.pieces(word for text in texts for word in text):
            held = _held(piece, good)
            totals["pieces"] += 1
            totals["kept"] += sum(_overlap(word, piece) for word in held)
            totals["wrong"] += not _says(piece, held) or any(
                _overlap(word, piece) > TOLERANCE for word in passages[missing]
            )
            totals["clipped"] += any(w.end - w.start - _overlap(w, piece) > TOLERANCE for w in held)
    return totals


def with_slips(heard: Heard, passages: Sequence[list[Word]], *, omit: bool) -> tuple[int, int]:
    """The wrong pieces and all of them, when one word in 25 is omitted or else swapped."""
    rng, words = np.random.default_rng(0), [word for passage in passages for word in passage]
    texts = [word.text for word in words]
    for place in range(12, len(words), 25):
        others = [word.text for word in words if word.text != texts[place]]
        texts[place] = "" if omit else rng.choice(others)
    pieces = heard.pieces(texts)
    return sum(not _says(piece, _held(piece, words)) for piece in pieces), len(pieces)


def librispeech_passages(folder: Path) -> tuple[Heard, list[list[Word]]]:
    """The times are those of an alignment with the right text, as there are no others."""
    heard, texts, _ = librispeech(folder)
    found = iter(heard.align(word for text in texts for word in text))
    return heard, [
        [Word(w["label"], w["start"], w["end"]) for _, w in zip(text, found, strict=False)]
        for text in texts
    ]


def heard_by_kaldi(speech: Speech, folder: Path) -> Heard:
    model = ChainModel.load(folder / "vosk")
    arguments = [str(folder / "vosk"), f"--lexicon={folder / 'lexicon.txt'}"]
    return Heard(arguments, model.outputs(speech.samples, speech.rate), model.frame_shift)


def between_pauses(words: list[Word], least_words: int = 10) -> list[list[Word]]:
    passages: list[list[Word]] = [[]]
    for word in words:
        if len(passages[-1]) >= least_words and word.start - passages[-1][-1].end >= 0.3:
            passages.append([])
        passages[-1].append(word)
    return passages


def _held(piece: Word, words: Sequence[Word]) -> list[Word]:
    return [word for word in words if _overlap(word, piece) > (word.end - word.start) / 2]


def _says(piece: Word, words: Sequence[Word]) -> bool:
    return piece.text.lower().split() == [word.text.lower() for word in words]


def _overlap(a: Word, b: Word) -> float:
    return max(min(a.end, b.end) - max(a.start, b.start), 0)


def report(title: str, heard: Heard, passages: Sequence[list[Word]], count: int) -> None:
    totals = trials(heard, passages, count)
    click.echo(
        f"{title}, {len(heard.outputs) * heard.frame_shift:.0f} s: of {totals['pieces']} pieces, "
        f"{totals['wrong']} do not match their text and {totals['clipped']} lose over 50 ms of "
        f"speech; {totals['kept'] / totals['good']:.1%} of the good speech is kept"
    )
    for slip in "swapped", "omitted":
        wrong, pieces = with_slips(heard, passages, omit=slip == "omitted")
        click.echo(f"  With one word in 25 {slip}, {wrong} of {pieces} pieces are wrong")


@click.command(help=__doc__)
@click.argument("data", type=_Folder)
@click.option("--mfa", type=_Folder, help="tests/data of the Montreal Forced Aligner's source.")
@click.option("--model", help="A Hugging Face CTC model to run on the digits, and on --mfa.")
@click.option("--trials", "count", default=10, show_default=True)
def main(data: Path, mfa: Path | None, model: str | None, count: int) -> None:
    report("LibriSpeech, wav2vec2", *librispeech_passages(data / "librispeech"), count)
    for speaker in "jackson", "nicolas":  # the Kaldi model was not trained on the second
        rng = np.random.default_rng(0)
        speech = spoken_digits(data / "digits" / "recordings.tar.xz", speaker, 150, rng)
        passages = between_pauses(speech.words)
        heard = heard_by_kaldi(speech, data / "kaldi_digits")
        report(f"Digits by {speaker}, Kaldi", heard, passages, count)
        if model:
            report(f"Digits by {speaker}, {model}", hear(speech, model), passages, count)
    if mfa and model:
        speech = joined([mfa_recording(mfa, name) for name in MFA_RECORDINGS])
        report(
            f"MFA's recordings, {model}", hear(speech, model), between_pauses(speech.words), count
        )


if __name__ == "__main__":
    main()
