"""An interpolated back-off bigram, P(k | h) = f(k | h) + g(h) u(k), and its denominators.

Every transcript has a path, and yet a frame costs only the pairs that f keeps. In the LM's FST,
state h follows the label h and has f's arcs. Its epsilon arc, of weight g(h), leads to one more
state, which has u's. Paths add up, so a pair that f keeps has two.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._fst import Fst
from chaincore._graphs.arcs import fst_of_groups
from chaincore._graphs.lookup import EDGE, LmTable, PdfTable, pair_keys
from chaincore._lexicon import Units

_DISCOUNT = 0.75
_LEAST_WEIGHT = 1e-30


def estimate_bigram(pairs: NDArray[Any], num_phones: int, max_ngrams: int) -> Fst:
    """`pairs` has the fields left, label and count, with EDGE for both ends of an utterance.

    f has the pairs that gain the most likelihood over a unigram, each less a discount. The counts
    that are left make g and u, as in Kneser and Ney's smoothing, and u gets one more of each label.
    """
    size = num_phones + 1
    pairs = pairs[np.argsort(pair_keys(pairs["left"].astype(np.int64), pairs["label"]))]
    left, label, count = pairs["left"], pairs["label"], pairs["count"]
    totals = np.bincount(left, count, size)
    expected = totals[left] * np.bincount(label, count)[label] / count.sum()
    (candidates,) = np.nonzero(count > _DISCOUNT)
    gains = (count * np.log(count / expected))[candidates]
    kept = np.sort(candidates[np.argsort(-gains, kind="stable")[:max_ngrams]])

    rest = count.copy()
    rest[kept] = _DISCOUNT
    f = (count[kept] - _DISCOUNT) / totals[left[kept]]
    g = np.divide(np.bincount(left, rest, size), totals, out=np.ones(size), where=totals > 0)
    u = np.bincount(label, rest, size) + 1.0
    u /= u.sum()

    left, label = left[kept], label[kept]
    ends = label == EDGE
    endings = g * u[EDGE] + np.bincount(left[ends], f[ends], size)
    states, unigram = np.arange(size), size
    return fst_of_groups(
        np.append(-np.log(endings), np.inf),
        (states, unigram, 0, -np.log(g)),
        (left[~ends], label[~ends], label[~ends], -np.log(f[~ends])),
        (unigram, states[1:], states[1:], -np.log(u[1:])),
    )


def is_bigram_of(phone_lm: Fst, num_phones: int) -> bool:
    """Whether a stored FST has the shape that `estimate_bigram` gives."""
    arcs, unigram = phone_lm.arcs, num_phones + 1
    is_epsilon = arcs["label"] == 0
    is_sound = np.where(
        is_epsilon,
        (arcs["dst"] == unigram) & (arcs["src"] != unigram),
        (arcs["dst"] == arcs["label"]) & (arcs["dst"] != unigram),
    )
    return phone_lm.start == 0 and phone_lm.num_states == unigram + 1 and bool(is_sound.all())


def chain_denominator(bigram: Fst, units: Units, pdf_table: PdfTable) -> Fst:
    """The LM's own states, in which each phone loops."""
    arcs, phones = bigram.arcs, np.arange(1, bigram.num_states - 1)
    leaving = np.zeros(bigram.num_states)
    leaving[phones] = units.leave_cost
    labels = pdf_table.first_pdfs[arcs["label"]] + 1
    return fst_of_groups(
        leaving + bigram.final_costs,
        (phones, phones, pdf_table.loop_pdfs[phones] + 1, units.stay_cost),
        (arcs["src"], arcs["dst"], labels, leaving[arcs["src"]] + arcs["cost"]),
    )


def ctc_denominator(bigram: Fst, lm_table: LmTable, blank: int, pdf_table: PdfTable) -> Fst:
    """The LM's own states come after a blank. Each token has one more, with an epsilon to its own.

    That lets a token follow itself with no blank between, which CTC reads as staying on it. So the
    token's self-loop weighs only what is left, 1 - P(k | k).
    """
    arcs, tokens = bigram.arcs, np.arange(1, bigram.num_states - 1)
    after_blank, on_token = np.append(0, tokens), bigram.num_states - 1 + tokens
    labels = pdf_table.first_pdfs + 1
    staying = np.maximum(-np.expm1(-lm_table.costs(tokens, tokens)), _LEAST_WEIGHT)
    targets = np.where(arcs["label"] == 0, arcs["dst"], on_token[arcs["label"] - 1])
    return fst_of_groups(
        np.append(bigram.final_costs, np.full(len(tokens), np.inf)),
        (after_blank, after_blank, blank + 1, 0),
        (arcs["src"], targets, labels[arcs["label"]], arcs["cost"]),
        (on_token, on_token, labels[tokens], -np.log(staying)),
        (on_token, tokens, 0, 0),
    )
