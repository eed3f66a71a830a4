"""Tells, before the long work, that graphs will be slow to use or too large to build."""

import warnings

import numpy as np

from chaincore._errors import ChainWarning
from chaincore._fst import Fst
from chaincore._graphs.options import GraphOptions
from chaincore._graphs.phone_pairs import pairs_of_arcs
from chaincore._lexicon import Units

_MAX_ARCS = 50_000_000
_MAX_SMOOTHED_LM_ARCS = 10_000_000

# The largest of Kaldi's chain models stay below these.
_MANY_PDFS = 12_000
_MANY_LM_STATES = 10_000
_MANY_LM_ARCS = 500_000

_BACK_OFF = (
    "For a large vocabulary, give order=2 and max_ngrams=100_000, with topology='ctc' or "
    "context='monophone'"
)


def check_smoothed_size(options: GraphOptions, num_phones: int, num_states: int) -> None:
    """With smoothing, each of the LM's states has an arc for each phone."""
    if options.smoothing > 0:
        check_graph_size(num_states * num_phones)
        _check(
            num_states * num_phones,
            _MAX_SMOOTHED_LM_ARCS,
            "set smoothing to 0, and give unseen='backoff' for new transcripts; "
            f"or use a lower order or fewer phones. {_BACK_OFF}",
        )


def check_biphone_size(phone_lm: Fst, units: Units | None) -> None:
    """An LM state is copied, with its arcs, for each unit that enters it. None is untied units."""
    arcs, num_states = phone_lm.arcs, phone_lm.num_states
    pairs, unit_of_arc = pairs_of_arcs(phone_lm)
    if units is not None:
        unit_of_arc = np.array([units.pdfs_of(*pair)[1] for pair in pairs])[unit_of_arc]
    copies = np.unique(unit_of_arc * num_states + arcs["dst"]) % num_states
    check_graph_size(int(np.bincount(arcs["src"], minlength=num_states)[copies].sum()))


def check_graph_size(num_arcs: int) -> None:
    _check(
        num_arcs,
        _MAX_ARCS,
        "use a lower order, monophone context or fewer phones, or unseen='backoff' "
        f"in place of smoothing. {_BACK_OFF}",
    )


def _check(num_arcs: int, limit: int, advice: str) -> None:
    if num_arcs > limit:
        raise ValueError(
            f"the graph would have about {num_arcs:,} arcs, and the limit is {limit:,}; {advice}"
        )


def describe_many_pdfs(num_pdfs: int) -> str:
    """Empty unless the biphones are more than a network can learn."""
    if num_pdfs <= _MANY_PDFS:
        return ""
    return (
        f"the biphones will have {num_pdfs:,} pdfs, most of them rare, which makes the network "
        "large and hard to train: set context='monophone' or topology='ctc', or tie them with a "
        "higher min_biphone_count, such as 100"
    )


def describe_large_lm(options: GraphOptions, num_states: int, num_pairs: int) -> str:
    """Empty unless what `no_prune_order` keeps is so much that the loss will be slow."""
    if num_states > _MANY_LM_STATES and min(options.order, options.no_prune_order) > 2:
        return (
            f"the phone LM will keep {num_states:,} states or more, which makes the loss slow: "
            "set no_prune_order=2, so that num_extra_lm_states caps them"
        )
    if options.max_ngrams is None and num_pairs > _MANY_LM_ARCS:
        return f"the phone LM will keep {num_pairs:,} arcs or more, which makes the loss slow"
    return ""


def warn(*problems: str, stacklevel: int) -> None:
    if message := "; and ".join(filter(None, problems)):
        warnings.warn(f"{message}. {_BACK_OFF}", ChainWarning, stacklevel=stacklevel + 1)
