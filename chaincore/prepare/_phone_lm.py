"""An n-gram phone LM with no back-off arcs: a deterministic acceptor of phone labels.

Each state stands for a history, the last few labels. Label 0 marks both ends of an utterance.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from chaincore._fst import Fst
from chaincore._lexicon import Slot

History: TypeAlias = tuple[int, ...]
Followers: TypeAlias = dict[int, float]  # next label -> its count, or its probability
Counts: TypeAlias = dict[History, Followers]

EDGE = 0


def count_ngrams(utterances: Iterable[list[Slot]], order: int) -> Counts:
    """Expected counts over every way of saying each utterance, so that each has a path."""
    keep = max(order - 1, 1)  # a state always knows its last phone: the topology needs it
    counts: Counts = defaultdict(lambda: defaultdict(float))
    for slots in utterances:
        priors: dict[History, float] = {(EDGE,): 1.0}
        for slot in slots:
            after: dict[History, float] = {}
            for before, prior in priors.items():
                for labels, share in slot.choices:
                    history, weight = before, prior * share
                    for label in labels:
                        counts[history][label] += weight
                        history = (*history, label)[-keep:]
                    after[history] = after.get(history, 0.0) + weight
            priors = after
        for history, prior in priors.items():
            counts[history][EDGE] += prior
    return dict(counts)


def pool(all_followers: Iterable[Followers]) -> Followers:
    pooled: Followers = defaultdict(float)
    for followers in all_followers:
        for label, count in followers.items():
            pooled[label] += count
    return pooled


def phone_lm_fst(counts: Counts, num_phones: int, order: int, smoothing: float) -> Fst:
    """The LM of these counts, with its arcs sorted by label and state 0 as its start."""
    if smoothing > 0:
        counts = _smooth(counts, num_phones, smoothing)
    if order == 1:
        counts = dict.fromkeys(counts, pool(counts.values()))
    states = {history: state for state, history in enumerate(sorted(counts))}
    arcs, finals = [], {}
    for history, state in states.items():
        total = sum(counts[history].values())
        for label, count in sorted(counts[history].items()):
            cost = math.log(total / count)
            if label == EDGE:
                finals[state] = cost
                continue
            target = (*history, label)
            while target not in states:
                target = target[1:]
            arcs.append((state, states[target], label, cost))
    return Fst.from_arcs(arcs, finals)


def _smooth(counts: Counts, num_phones: int, pseudo_count: float) -> Counts:
    """Add `pseudo_count` to every state, shared among all labels as a bigram would share it.

    The bigram is smoothed in the same way, towards equal shares. Its states are added too, for
    the histories that were never seen.
    """
    labels = range(num_phones + 1)

    def add_prior(followers: Followers, prior: Followers) -> Followers:
        scale = pseudo_count / sum(prior.values())
        return {label: followers.get(label, 0.0) + scale * prior[label] for label in labels}

    ending_in = defaultdict(list)
    for history, followers in counts.items():
        ending_in[history[-1]].append(followers)
    uniform = dict.fromkeys(labels, 1.0)
    bigram: Counts = {(last,): add_prior(pool(ending_in[last]), uniform) for last in labels}
    return bigram | {
        history: add_prior(followers, bigram[history[-1:]])
        for history, followers in counts.items()
        if len(history) > 1
    }
