"""Seeded graphs and outputs with the statistics of production ones."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import chaincore as cc

_TOLERANCE = 3  # frames; gives as many arcs a frame as Kaldi's egs have


def _phone_corpus(rng: np.random.Generator, phones: int, words: int) -> NDArray[np.int64]:
    """Zipf-distributed words, each spelt by a sparse phone bigram."""
    follows = rng.dirichlet(np.full(phones, 0.12), phones).cumsum(axis=1)
    spellings = np.empty((words // 4, 8), np.int64)
    spellings[:, 0] = rng.choice(phones, len(spellings), p=rng.dirichlet(np.ones(phones)))
    for i in range(1, 8):
        draws = rng.random((len(spellings), 1))
        spellings[:, i] = (follows[spellings[:, i - 1], :-1] < draws).sum(axis=1)
    spellings[np.arange(8) >= rng.integers(2, 9, (len(spellings), 1))] = -1
    frequency = 1 / np.arange(1, len(spellings) + 1)
    text = spellings[rng.choice(len(spellings), words, p=frequency / frequency.sum())]
    return np.asarray(text[text >= 0])


def word_piece_corpus(pieces: int = 5000, tokens: int = 13_000_000) -> list[NDArray[np.int64]]:
    """Sentences of about 45 ids, from 1 to `pieces - 1`. The default size is LibriSpeech's text.

    Words are Zipf-distributed. The commonest are one piece each, and the others two or three.
    """
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, 20 * pieces + 1) ** 1.12
    of_pieces = frequency[: pieces - 1] / frequency[: pieces - 1].sum()
    spellings = 1 + rng.choice(pieces - 1, (len(frequency), 3), p=of_pieces)
    spellings[rng.random(len(spellings)) < 0.6, 2] = 0
    spellings[: pieces - 1] = np.arange(1, pieces)[:, None] * [1, 0, 0]
    words = rng.choice(len(frequency), tokens, p=frequency / frequency.sum())
    text = spellings.astype(np.int32)[words]
    text = text[text > 0][:tokens].astype(np.int64)
    ends = np.cumsum(rng.integers(10, 81, tokens // 10))
    return np.split(text, ends[ends < tokens])


def ngram_denominator(
    *, phones: int = 70, words: int = 68_000, long_histories: int = 4000, pdfs: int = 3592
) -> cc.Fst:
    """A pruned phone 4-gram in the chain topology, with clustered left-biphone pdfs.

    The defaults give about 8,000 states and 80,000 arcs.
    """
    rng = np.random.default_rng(0)
    corpus = _phone_corpus(rng, phones, words)
    pair = np.roll(corpus, 1) * phones + corpus
    triple = (np.roll(corpus, 2) + 1) * phones**2 + pair
    triples, counts = np.unique(triple, return_counts=True)
    is_kept = np.isin(triple, triples[np.argsort(-counts, kind="stable")[:long_histories]])
    histories, state = np.unique(np.where(is_kept, triple, pair), return_inverse=True)

    size = len(histories)
    moves, counts = np.unique(state * size + np.roll(state, -1), return_counts=True)
    src, dst = np.divmod(moves, size)
    cost = -np.log(0.5 * counts / np.bincount(src, counts)[src])
    enter, loop = (
        1 + rng.permutation(phones**2)[histories % phones**2] % (pdfs // 2) * 2 + parity
        for parity in (0, 1)
    )
    states = np.arange(size)
    arcs = [
        np.column_stack([src, dst, enter[dst], cost]),
        np.column_stack([states, states, loop, np.full(size, math.log(2))]),
    ]
    return cc.Fst.from_arcs(np.concatenate(arcs), dict.fromkeys(range(size), 4.0))


def large_denominator() -> cc.Fst:
    """About 58,000 states, 1.6 million arcs and 11,000 pdfs."""
    return ngram_denominator(phones=110, words=2_800_000, long_histories=46_000, pdfs=11_000)


def with_random_labels(fst: cc.Fst) -> cc.Fst:
    arcs = fst.arcs.copy()
    arcs["label"] = np.random.default_rng(0).integers(1, arcs["label"].max() + 1, len(arcs))
    return cc.Fst.from_arcs(arcs, fst.finals, start=fst.start)


def ctc_bigram(tokens: int = 500) -> cc.Fst:
    """A full bigram in the CTC topology. State k follows a blank, and state tokens + k token k."""
    costs = -np.log(np.random.default_rng(0).dirichlet(np.ones(tokens), tokens + 1)).ravel()
    last, token = np.divmod(np.arange(len(costs)), tokens)
    token += 1
    after_blank = np.column_stack([last, tokens + token, token + 1, costs])
    after_token = np.column_stack([tokens + last, tokens + token, token + 1, costs])
    each = range(1, tokens + 1)
    stays = [(tokens + k, tokens + k, k + 1, 0) for k in each]
    blanks = [(0, 0, 1, 0)] + [(src, k, 1, 0) for k in each for src in (k, tokens + k)]
    arcs = np.concatenate([after_blank, after_token[(last > 0) & (last != token)], stays, blanks])
    return cc.Fst.from_arcs(arcs, dict.fromkeys(range(2 * tokens + 1), 0.0))


def ctc_numerator(tokens: Sequence[int]) -> cc.Fst:
    """Tokens count from 1, and are their own pdfs. The blank is pdf 0."""
    pdfs = [0, *(pdf for token in tokens for pdf in (token, 0))]
    arcs = [(j, j, pdf + 1, 0) for j, pdf in enumerate(pdfs)]
    arcs += [(j - 1, j, pdfs[j] + 1, 0) for j in range(1, len(pdfs))]
    arcs += [(j - 2, j, pdfs[j] + 1, 0) for j in range(3, len(pdfs), 2) if pdfs[j] != pdfs[j - 2]]
    return cc.Fst.from_arcs(arcs, dict.fromkeys(range(len(pdfs))[-2:], 0.0))


def random_outputs(batch: int, frames: int, pdfs: int) -> NDArray[np.float32]:
    """Like an untrained model's."""
    return 2 * np.random.default_rng(0).standard_normal((batch, frames, pdfs), np.float32)


def peaked_outputs(fst: cc.Fst, batch: int, frames: int) -> NDArray[np.float32]:
    """Like a trained model's: the pdfs of a random path through the graph stand out by about 15."""
    rng, arcs = np.random.default_rng(1), fst.arcs
    y = random_outputs(batch, frames, int(arcs["label"].max())) - 10
    first = np.searchsorted(arcs["src"], np.arange(fst.num_states + 1))
    for rows in y:
        state = fst.start
        for row in rows:
            leaving = arcs[first[state] : first[state + 1]]
            weights = np.exp(-leaving["cost"].astype(float))
            arc = leaving[rng.choice(len(leaving), p=weights / weights.sum())]
            row[arc["label"] - 1] += 15
            state = arc["dst"]
    return y


def lattice_numerator(rng: np.random.Generator, frames: int, pdfs: int) -> cc.Fst:
    """Like a constrained eg: a phone every third frame, and boundaries that are free to move."""
    labels = rng.integers(1, pdfs + 1, (frames + 1, 2)).tolist()  # to enter a phone; to stay in it
    last_phone = frames // 3
    numbers = {(0, 0): 0}
    arcs = []
    for t in range(frames):
        for phone in range(last_phone + 1):
            for after, label in ((phone, labels[phone][1]), (phone + 1, labels[phone + 1][0])):
                is_on_time = abs(3 * after + 1 - (t + 1)) <= _TOLERANCE
                if (t, phone) in numbers and is_on_time and 0 <= last_phone - after < frames - t:
                    dst = numbers.setdefault((t + 1, after), len(numbers))
                    arcs.append((numbers[t, phone], dst, label, 2.0))
    return cc.Fst.from_arcs(arcs, {numbers[frames, last_phone]: 0.0})


def looping_numerator(rng: np.random.Generator, phones: int, pdfs: int) -> cc.Fst:
    """Like a whole utterance's: phones in a row, with self-loops, and a third of them optional."""
    labels = rng.integers(1, pdfs + 1, (phones + 1, 2)).tolist()
    arcs = [(i - 1, i, labels[i][0], 0.7) for i in range(1, phones + 1)]
    arcs += [(i, i, labels[i][1], 0.7) for i in range(1, phones + 1)]
    arcs += [(i - 2, i, labels[i][0], 0.7) for i in range(2, phones + 1, 3)]
    return cc.Fst.from_arcs(arcs, {phones: 0.0})
