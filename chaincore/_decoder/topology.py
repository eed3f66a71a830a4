"""A GraphCompiler's topology and pdfs, as the core's graphs take them."""

from collections.abc import Iterable

import numpy as np

from chaincore._decoder.search_graph import Parts
from chaincore._lexicon import ChainUnits, Units


def topology_parts(units: Units, num_labels: int, pauses: Iterable[int]) -> Parts:
    """`pauses` are the labels that are no speech."""
    if isinstance(units, ChainUnits):
        usual = units.shared
        own = [(*pair, *unit) for pair, unit in units.own.items()]
    else:
        usual, own = [units.pdfs_of(0, label) for label in range(1, num_labels + 1)], []
    sounds = {pdf.phone: number for number, pdf in enumerate(units.pdfs, 1)} | {None: 0}
    sounds |= {units.pdfs[usual[label - 1][0]].phone: 0 for label in pauses}
    return {
        "units": np.array(usual, np.int32),
        "biphones": np.array(own, np.int32),
        "blank": -1 if units.blank is None else units.blank,
        "enter_cost": units.leave_cost,
        "stay_cost": units.stay_cost,
        "sounds": np.array([sounds[pdf.phone] for pdf in units.pdfs], np.int32),
    }
