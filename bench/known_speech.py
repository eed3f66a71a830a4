"""Real speech whose words' times are known, and `chaincore align` run on it."""

import json
import tarfile
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from praatio import textgrid

from chaincore.cli import main
from chaincore.kaldi import DataFolder

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
MFA_RECORDINGS = ("acoustic_corpus", "cold_corpus", "cold_corpus3")


class Word(NamedTuple):
    text: str
    start: float
    end: float


class Speech(NamedTuple):
    samples: np.ndarray
    rate: int
    words: list[Word]


class Heard(NamedTuple):
    """A model's outputs for one recording."""

    model: Sequence[str]  # MODEL, and the options that go with it
    outputs: np.ndarray
    frame_shift: float

    def align(self, words: Iterable[str]) -> list[dict[str, Any]]:
        """The words of the command's JSON."""
        with TemporaryDirectory() as folder:
            self._run(Path(folder), words, "--format=json")
            return list(json.loads(Path(folder, "out").read_bytes())["utterances"][0]["words"])

    def pieces(self, words: Iterable[str]) -> list[Word]:
        """The text and the times of each piece of the command's data folder."""
        with TemporaryDirectory() as folder:
            self._run(Path(folder), words, "--format=data")
            texts, segments = (
                Path(folder, "out", name).read_text().splitlines() for name in ("text", "segments")
            )
        return [
            Word(text.partition(" ")[2], *map(float, segment.split()[2:]))
            for text, segment in zip(texts, segments, strict=True)
        ]

    def _run(self, folder: Path, words: Iterable[str], style: str) -> None:
        np.save(folder / "talk.npy", self.outputs)
        (folder / "talk.txt").write_text(" ".join(words), "utf-8")
        files = str(folder / "talk.npy"), f"--text={folder}/talk.txt", f"--output={folder}/out"
        options = f"--frame-shift={self.frame_shift}", "--num-threads=1", style
        with suppress(SystemExit), redirect_stderr(StringIO()) as messages:
            main(["align", *self.model, *files, *options])
        if not (folder / "out").exists():
            raise RuntimeError(messages.getvalue())


def librispeech(folder: Path) -> tuple[Heard, list[list[str]], list[float]]:
    """wav2vec2's outputs on all the utterances joined, and the words and the end of each."""
    texts = dict(line.split(" ", 1) for line in (folder / "text").read_text().splitlines())
    with np.load(folder / "logprobs.npz") as stored:
        outputs = [stored[key] for key in texts]
    heard = Heard([str(folder / "vocab.json")], np.concatenate(outputs), 0.02)
    ends = np.cumsum(list(map(len, outputs))) * heard.frame_shift
    return heard, [text.split() for text in texts.values()], ends.tolist()


def mfa_recording(folder: Path, name: str) -> Speech:
    """From tests/data of the Montreal Forced Aligner, with that aligner's times."""
    grid = textgrid.openTextgrid(str(folder / "textgrid" / f"{name}.TextGrid"), False)
    words = [Word(text, start, end) for start, end, text in grid.getTier("words").entries]
    return Speech(*DataFolder.from_audio(folder / "wav" / f"{name}.wav")[name], words)


def spoken_digits(archive: Path, speaker: str, count: int, rng: np.random.Generator) -> Speech:
    """Clips of the Free Spoken Digit Dataset, in groups of five, with faint noise between them."""
    clips = []
    with tarfile.open(archive) as tar, TemporaryDirectory() as folder:
        for member in tar:
            if f"_{speaker}_" in member.name and (file := tar.extractfile(member)):
                Path(folder, "clip.wav").write_bytes(file.read())
                samples, rate = DataFolder.from_audio(Path(folder, "clip.wav"))["clip"]
                word = Word(DIGITS[int(Path(member.name).name[0])], 0, len(samples) / rate)
                clips.append(Speech(samples, rate, [word]))
    parts = []
    for place, chosen in enumerate(rng.permutation(len(clips))[:count]):
        seconds = rng.uniform(0.05, 0.2) if place % 5 else rng.uniform(0.4, 0.9)
        noise = rng.normal(0, 3e-4, round(seconds * rate)).astype(np.float32)
        parts += [Speech(noise, rate, []), clips[chosen]]
    return joined([*parts, parts[0]])


def joined(parts: Sequence[Speech]) -> Speech:
    offsets = np.cumsum([0, *(len(part.samples) / part.rate for part in parts)])
    words = [
        Word(text, start + offset, end + offset)
        for part, offset in zip(parts, offsets, strict=False)
        for text, start, end in part.words
    ]
    return Speech(np.concatenate([part.samples for part in parts]), parts[0].rate, words)
