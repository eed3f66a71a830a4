"""What a phone LM tells of its training text: the pairs of phones, and how common they are."""

import numpy as np

from chaincore._fst import Fst
from chaincore._graphs.lookup import last_labels, pair_keys, probabilities
from chaincore._lexicon import Pair

_MOST_STEPS = 2000
_MOST_ARC_VISITS = 100_000_000
_FEWEST_VISITS = 1e-30


def pairs_of_arcs(phone_lm: Fst) -> tuple[list[Pair], np.ndarray]:
    """The distinct pairs, sorted, and (arcs,) places in that list.

    An arc's pair is the phone before it, which all the arcs into its state share, and its own.
    """
    arcs = phone_lm.arcs
    keys = pair_keys(last_labels(phone_lm)[arcs["src"]], arcs["label"])
    keys, places = np.unique(keys, return_inverse=True)
    return list(zip((keys >> 32).tolist(), (keys & 0xFFFFFFFF).tolist(), strict=True)), places


def state_visits(phone_lm: Fst) -> np.ndarray:
    """(states,): how often an average utterance is in each state.

    Saved graphs keep no counts, so the LM's probability is followed from its start, a phone a step.
    """
    arcs, num_states = phone_lm.arcs, phone_lm.num_states
    sources, targets = arcs["src"].astype(np.intp), arcs["dst"].astype(np.intp)
    weights = probabilities(arcs["cost"])
    visits = np.full(num_states, _FEWEST_VISITS)
    mass: np.ndarray = np.zeros(num_states)
    mass[phone_lm.start] = 1.0
    for _ in range(min(_MOST_STEPS, 20 + _MOST_ARC_VISITS // len(arcs))):
        visits += mass
        mass = np.bincount(targets, mass[sources] * weights, num_states)
        if not 1e-6 < mass.sum() < 2:
            break
    return visits


def pair_frequencies(phone_lm: Fst) -> dict[Pair, float]:
    """How often each pair occurs in an average utterance, with the pairs in their order."""
    pairs, places = pairs_of_arcs(phone_lm)
    uses = state_visits(phone_lm)[phone_lm.arcs["src"]] * probabilities(phone_lm.arcs["cost"])
    return dict(zip(pairs, np.bincount(places, uses).tolist(), strict=True))
