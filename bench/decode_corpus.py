"""A made-up language for the decoding benchmark: its trigram model, and outputs that say it."""

import itertools
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np

WORDS_PER_SENTENCE = 20
DISCOUNT = 0.7
TOKENS = ("<pad>", "|", *string.ascii_lowercase)
_MARKS = ("<s>", "</s>")


def make_words(rng: np.random.Generator, count: int) -> list[str]:
    """The commonest come first, and are the shortest."""
    letters = np.array(TOKENS[2:])
    words = {"".join(rng.choice(letters, rng.integers(2, 10))): None for _ in range(2 * count)}
    return sorted(list(words)[:count], key=len)


def draw_sentences(rng: np.random.Generator, num_words: int, count: int) -> np.ndarray:
    """(count, WORDS_PER_SENTENCE) word numbers, by Zipf's law."""
    weights = 1 / np.arange(1, num_words + 1)
    return rng.choice(num_words, (count, WORDS_PER_SENTENCE), p=weights / weights.sum())


def write_arpa(path: Path, words: Sequence[str], sentences: np.ndarray) -> int:
    """A trigram with absolute discounting. Returns the number of its n-grams."""
    names, size = [*words, *_MARKS], len(words) + 2
    text = np.pad(sentences, [(0, 0), (1, 1)], constant_values=[(0, 0), (size - 2, size - 1)])
    counts = np.bincount(text.ravel(), minlength=size) + 1
    keys, probabilities, backoffs = [np.arange(size)], [counts / counts.sum()], []
    ending_here = text
    for order in (2, 3):  # an n-gram's key is its history's number, and its last word
        pairs = ending_here[:, :-1] * size + text[:, order - 1 :]
        found, numbers, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        histories, ending_here = found // size, numbers.reshape(pairs.shape)
        totals = np.bincount(histories, counts, len(keys[-1]))
        kinds = np.bincount(histories, minlength=len(totals))
        backoffs.append(np.where(kinds, DISCOUNT * kinds / totals.clip(1), 1))
        probabilities.append((counts - DISCOUNT) / totals[histories])
        keys.append(found)
    with path.open("w", encoding="utf-8") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {n}={len(each)}\n" for n, each in enumerate(keys, 1))
        ngrams = names
        for order, found in enumerate(keys, 1):
            if order > 1:
                ngrams = [f"{ngrams[key // size]} {names[key % size]}" for key in found.tolist()]
            logs = np.log10(probabilities[order - 1]).tolist()
            tails = map("\t{:.5f}".format, np.log10(backoffs[order - 1])) if order < 3 else None
            file.write(f"\n\\{order}-grams:\n")
            file.writelines(
                map("{:.5f}\t{}{}\n".format, logs, ngrams, tails or itertools.repeat(""))
            )
        file.write("\n\\end\\\n")
    return sum(map(len, keys))


def ctc_outputs(rng: np.random.Generator, words: Sequence[str]) -> np.ndarray:
    """(frames, tokens) log-probabilities, as peaked as a trained model's, and at times wrong."""
    path = []
    for token in "|".join(words):
        path += [TOKENS.index(token), *[0] * rng.integers(1, 4)]
    logits = rng.normal(0, 1.5, (len(path), len(TOKENS)))
    is_unsure = rng.random(len(path)) < 0.05
    logits[np.arange(len(path)), path] += np.where(is_unsure, 5, 14)
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)
