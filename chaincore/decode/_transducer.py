"""Transducers as arrays, and their way to and from kaldifst.

OpenFst aborts or prints when a file is damaged, so it only ever reads what is written here.
"""

import math
import struct
import tempfile
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore import _core
from chaincore._arrays import Floats, Ints
from chaincore._errors import FormatError
from chaincore._fst import OpenFst, kaldifst

EPSILON = 0
ARC = np.dtype([("ilabel", "i4"), ("olabel", "i4"), ("cost", "f4"), ("dst", "i4")])

_MAGIC = b"\xd6\xfd\xb2\x7e"
_CONST, _VECTOR = _MAGIC + b"\5\0\0\0const", _MAGIC + b"\6\0\0\0vector"
_STATE = np.dtype(
    [(name, "f4" if name == "final" else "u4") for name in ("final", "first", "arcs", "in", "out")]
)


class Transducer(NamedTuple):
    start: int
    sources: Ints  # (arcs,), in rising order
    arcs: NDArray[np.void]  # (arcs,) of ARC
    final_costs: Floats  # (states,); inf where a state is not final


class TransducerBuilder:
    """Collects states and arcs, in any order. State 0 is the start."""

    def __init__(self) -> None:
        self._final_costs = array("f")
        self._numbers, self._costs = array("i"), array("f")

    def add_state(self, final_cost: float = math.inf) -> int:
        self._final_costs.append(final_cost)
        return len(self._final_costs) - 1

    def set_final(self, state: int, cost: float) -> None:
        self._final_costs[state] = cost

    def add_arc(self, src: int, dst: int, ilabel: int, olabel: int, cost: float = 0.0) -> None:
        self._numbers.extend((src, dst, ilabel, olabel))
        self._costs.append(cost)

    def finish(self, *, sort_type: str) -> OpenFst:
        """A kaldifst graph whose arcs are sorted by "ilabel" or "olabel", as composition needs."""
        numbers = np.asarray(self._numbers).reshape(-1, 4)
        arcs = np.empty(len(numbers), ARC)
        sources, arcs["dst"], arcs["ilabel"], arcs["olabel"] = numbers.T
        arcs["cost"] = self._costs
        order = np.argsort(sources, kind="stable")
        stored = to_openfst(Transducer(0, sources[order], arcs[order], np.array(self._final_costs)))
        graph = kaldifst.StdVectorFst(stored)
        kaldifst.arcsort(graph, sort_type=sort_type)
        return graph


def parse_transducer(contents: bytes) -> Transducer:
    """Reads OpenFst's binary `const` or `vector` form. Raises FormatError."""
    if not contents.startswith((_CONST, _VECTOR)):
        raise FormatError(
            "expected an OpenFst binary file of the type const or vector; "
            "`fstcompile` makes one of text, and `fstconvert` of other types"
        )
    # The core checks the file, but keeps no output labels. The arcs end where the FST does.
    (start, checked, final_costs), end = _core.parse_binary_fst(contents, 0)
    sources, count = checked["src"].copy(), len(checked)
    del checked
    if contents.startswith(_CONST):
        arcs = np.frombuffer(contents, ARC, count, end - ARC.itemsize * count).copy()
        return Transducer(start, sources, arcs, final_costs)
    # In a vector file, three words of each state come before its arcs of four words each.
    size = 3 * len(final_costs) + 4 * count
    words = np.frombuffer(contents, np.int32, size, end - 4 * size)
    states = np.arange(len(final_costs))
    state_starts = 3 * states + 4 * np.searchsorted(sources, states)
    is_arc = np.ones(size, bool)
    for offset in range(3):
        is_arc[state_starts + offset] = False
    return Transducer(start, sources, words[is_arc].view(ARC), final_costs)


def to_openfst(transducer: Transducer) -> OpenFst:
    """A `const` graph, which is the smallest kind and the fastest to search."""
    start, sources, arcs, final_costs = transducer
    states = np.empty(len(final_costs), _STATE)
    states["final"] = final_costs
    states["arcs"] = np.bincount(sources, minlength=len(states))
    states["first"] = np.cumsum(states["arcs"]) - states["arcs"]
    states["in"] = np.bincount(sources[arcs["ilabel"] == EPSILON], minlength=len(states))
    states["out"] = np.bincount(sources[arcs["olabel"] == EPSILON], minlength=len(states))
    version, flags, properties = 2, 0, 1  # the one known property is that the states are listed
    header = struct.pack("<iiQqqq", version, flags, properties, start, len(states), len(arcs))
    with tempfile.NamedTemporaryFile() as file:
        file.writelines([_CONST, b"\x08\0\0\0standard", header, states.data, arcs.data])
        file.flush()
        return kaldifst.StdConstFst.read(file.name)
