"""A made-up language for the decoding benchmark: its trigram model, and outputs that say it."""

import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

import chaincore as cc
from chaincore.prepare import GraphCompiler

ORDER = 3
DISCOUNT = 0.7
WORDS_PER_SENTENCE = 20
FRAMES_PER_PHONE = 2.5
# How far the true pdf stands above noise of deviation 2. It leaves a few words in a hundred wrong.
MARGIN = 6.5


def zipf_sentences(rng: random.Random, num_words: int) -> Iterator[list[int]]:
    """Words are drawn one by one, so nearly every bigram becomes a state of the graph."""
    words = range(1, num_words + 1)
    zipf = list(itertools.accumulate(1 / word for word in words))
    while True:
        yield rng.choices(words, cum_weights=zipf, k=WORDS_PER_SENTENCE)


def count_ngrams(sentences: Iterable[Sequence], vocabulary: Iterable, most: int) -> Counter:
    """Takes sentences until there are `most` distinct n-grams."""
    counts = Counter((str(word),) for word in vocabulary)
    for sentence in sentences:
        words = ("<s>", *map(str, sentence), "</s>")
        for size in range(1, ORDER + 1):
            counts.update(words[i : i + size] for i in range(len(words) - size + 1))
        if len(counts) >= most:
            break
    return counts


def write_arpa(path: Path, counts: Counter) -> None:
    """Interpolated absolute discounting."""
    totals, kinds = Counter(), Counter()
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
        kinds[ngram[:-1]] += 1
    backoffs = {history: DISCOUNT * kinds[history] / totals[history] for history in totals}
    probabilities, sections = {(): 1 / kinds[()]}, defaultdict(list)
    for ngram in sorted(counts, key=len):
        history = ngram[:-1]
        seen = (counts[ngram] - DISCOUNT) / totals[history]
        probabilities[ngram] = seen + backoffs[history] * probabilities[ngram[1:]]
        backoff = f"\t{math.log10(backoffs[ngram]):.5f}" if ngram in backoffs else ""
        line = f"{math.log10(probabilities[ngram]):.5f}\t{' '.join(ngram)}{backoff}\n"
        sections[len(ngram)].append(line)
    with path.open("w", encoding="utf-8") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {size}={len(lines)}\n" for size, lines in sections.items())
        for size, lines in sections.items():
            file.writelines([f"\n\\{size}-grams:\n", *lines])
        file.write("\n\\end\\\n")


def outputs_saying(rng: np.random.Generator, graphs: GraphCompiler, words: list[int]) -> np.ndarray:
    """(frames, pdfs) of noise, raised along one random path of the sentence's numerator."""
    numerator = graphs.supervision([words], unseen="backoff")
    frames = int(FRAMES_PER_PHONE * numerator.min_lengths[0])
    guide, output = rng.normal(0, 2, (2, frames, graphs.num_pdfs)).astype(np.float32)
    (path,) = cc.align(numerator, guide[None]).pdfs
    output[np.arange(frames), path] += MARGIN
    return output
