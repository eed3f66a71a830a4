"""Numbers the pdfs of the chain topology. Unit `u` has the pdfs `2u` and `2u + 1`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from chaincore._fst import Fst
from chaincore._graphs.lookup import EDGE
from chaincore._graphs.phone_pairs import pair_frequencies
from chaincore._lexicon import ChainUnits, Pair, Pdf, Symbol, Unit

# Counts are sums of shares, and frequencies come from float32 costs: closer than this is equal.
_ROUNDING = 1e-4


def monophone_units(phones: Sequence[Symbol]) -> ChainUnits:
    """A unit for each phone."""
    pdfs, units = _number(phones, [(EDGE, label) for label in range(1, len(phones) + 1)])
    return ChainUnits(pdfs, {}, units)


def untied_biphones(phones: Sequence[Symbol], phone_lm: Fst) -> ChainUnits:
    """A unit for each pair that the LM allows. Any other pair borrows its phone's commonest.

    A phone that the LM lacks borrows the rarest unit of all, which the network seldom predicts.
    """
    frequencies = pair_frequencies(phone_lm)
    pdfs, units = _number(phones, list(frequencies))
    own = dict(zip(frequencies, units, strict=True))
    commonest = _commonest_pairs(frequencies)
    least = min(frequencies.values()) * (1 + _ROUNDING)
    rarest = min(pair for pair, frequency in frequencies.items() if frequency <= least)
    labels = range(1, len(phones) + 1)
    return ChainUnits(pdfs, own, [own[commonest.get(label, rarest)] for label in labels])


def tied_biphones(
    phones: Sequence[Symbol], counts: Mapping[Pair, float], min_count: int
) -> ChainUnits:
    """A unit for each phone, then one for each pair that was seen `min_count` times or more.

    A phone whose pairs are all frequent gets no unit besides theirs, as nothing would train it.
    Its unseen pairs borrow its commonest.
    """
    labels = range(1, len(phones) + 1)
    frequent = {pair for pair, count in counts.items() if count >= min_count - _ROUNDING}
    all_frequent = {label for _, label in frequent} - {
        label for _, label in counts.keys() - frequent
    }
    tied = [label for label in labels if label not in all_frequent]
    pairs = sorted(frequent)
    pdfs, units = _number(phones, [(EDGE, label) for label in tied] + pairs)
    own = dict(zip(pairs, units[len(tied) :], strict=True))
    commonest = _commonest_pairs(counts)
    shared = {label: own[commonest[label]] for label in all_frequent}
    shared.update(zip(tied, units, strict=False))
    return ChainUnits(pdfs, own, [shared[label] for label in labels])


def _number(phones: Sequence[Symbol], pairs: Sequence[Pair]) -> tuple[list[Pdf], list[Unit]]:
    names = (None, *phones)
    pdfs: list[Pdf] = []
    for left, label in pairs:
        pdfs += (Pdf("enter", names[label], names[left]), Pdf("loop", names[label], names[left]))
    return pdfs, [(pdf, pdf + 1) for pdf in range(0, len(pdfs), 2)]


def _commonest_pairs(counts: Mapping[Pair, float]) -> dict[int, Pair]:
    """For each label that was seen. Of pairs that are as common, the first wins."""
    most: dict[int, float] = defaultdict(float)
    for (_, label), count in counts.items():
        most[label] = max(most[label], count)
    commonest: dict[int, Pair] = {}
    for (left, label), count in sorted(counts.items()):
        if count >= most[label] * (1 - _ROUNDING):
            commonest.setdefault(label, (left, label))
    return commonest
