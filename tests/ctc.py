"""Batches of token ids, for the PyTorch and JAX tests."""

import json
from typing import NamedTuple

import numpy as np

from tests.outside import shared_path


class TokenCase(NamedTuple):
    logits: np.ndarray  # (batch, frames, tokens) float32
    ids: np.ndarray  # (batch, width), padded with -100
    lengths: np.ndarray
    counts: np.ndarray
    blank: int = 0


def padded(rows, value):
    longest = max(map(len, rows))
    widths = [[(0, longest - len(row))] + [(0, 0)] * (np.ndim(row) - 1) for row in rows]
    return np.stack(
        [np.pad(row, width, constant_values=value) for row, width in zip(rows, widths, strict=True)]
    )


def case_of(logits, targets, lengths, blank=0):
    ids = padded([np.array(row, np.int64) for row in targets], -100)
    counts = np.array([len(row) for row in targets])
    return TokenCase(np.asarray(logits, np.float32), ids, np.array(lengths), counts, blank)


def random_case(seed, frames=None, tokens=None):
    """Its targets are empty, repeated, just possible, just impossible, and random."""
    rng = np.random.default_rng(seed)
    frames, tokens = frames or rng.integers(3, 90), tokens or rng.choice([2, 3, 9, 200])
    blank = int(rng.integers(tokens))
    others = np.delete(np.arange(tokens), blank)
    most = (frames + 1) // 2
    targets = [[], *([others[0]] * count for count in (2, most, most + 1))]
    targets += [rng.choice(others, rng.integers(1, frames + 1)) for _ in range(4)]
    lengths = [*[frames] * 5, *rng.integers(1, frames + 1, 3)]
    logits = rng.choice([0.1, 3, 40]) * rng.standard_normal((8, frames, tokens))
    return case_of(logits, targets, lengths, blank)


def librispeech_case(utterances=50):
    """A real model's outputs, with the true transcripts."""
    folder = shared_path("data/librispeech")
    vocabulary = json.loads((folder / "vocab.json").read_text())
    lines = [line.split() for line in (folder / "text").read_text().splitlines()[:utterances]]
    with np.load(folder / "logprobs.npz") as stored:
        outputs = [stored[key] for key, *_ in lines]
    targets = [[vocabulary[letter] for letter in "|".join(words)] for _, *words in lines]
    return case_of(padded(outputs, 0), targets, list(map(len, outputs)))


def arguments_of(case):
    """As optax takes them."""
    frames, width = case.logits.shape[1], case.ids.shape[1]
    logit_paddings = np.arange(frames) >= case.lengths[:, None]
    label_paddings = np.arange(width) >= case.counts[:, None]
    return [case.logits, logit_paddings.astype("f4"), case.ids, label_paddings.astype("f4")]
