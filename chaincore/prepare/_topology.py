"""How phones become frames: a transducer from pdfs to phones, and the phones along a path."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chaincore._fst import OpenFst, compile_fst, kaldifst
from chaincore._lexicon import CtcUnits, Pair, Pdf, Symbol, Units
from chaincore._pickling import pickles_with_version
from chaincore.prepare._phone_lm import EDGE


@pickles_with_version
class PhoneSegment(NamedTuple):
    """A phone that takes the output frames `start` to `end - 1`.

    Attributes:
        phone: as in `Pdf`.
        start: its first frame.
        end: the frame after its last.
    """

    phone: Symbol
    start: int
    end: int


def expand_to_frames(units: Units, acceptor: OpenFst, pairs: Sequence[Pair]) -> OpenFst:
    """Each phone sequence of `acceptor`, at every length. `pairs` are its neighbouring phones.

    An arc is a frame, with pdf + 1 in, and a phone's label out if it is the phone's first.
    """
    lines = _ctc_lines(units, pairs) if isinstance(units, CtcUnits) else _chain_lines(units, pairs)
    topology = compile_fst(lines)
    kaldifst.arcsort(topology, sort_type="olabel")
    graph = kaldifst.compose(topology, acceptor)
    kaldifst.rmepsilon(graph)
    return graph


def _chain_lines(units: Units, pairs: Sequence[Pair]) -> Iterable[str]:
    if not units.is_biphone:
        pairs = [(EDGE, label) for label in _labels(pairs)]
    # The first states lie between phones, one for each left context; then come the units' own.
    contexts = [EDGE, *_labels(pairs)] if units.is_biphone else [EDGE]
    between = {context: state for state, context in enumerate(contexts)}
    yield from map(str, between.values())
    inside: dict[tuple[int, int], int] = {}
    for left, label in pairs:
        enter, loop = units.pdfs_of(left, label)
        if (state := inside.get((label, loop))) is None:
            state = inside[label, loop] = len(between) + len(inside)
            yield f"{state} {state} {loop + 1} 0 {units.stay_cost}"
            yield f"{state} {between.get(label, 0)} 0 0 {units.leave_cost}"
        yield f"{between[left]} {state} {enter + 1} {label}"


def _ctc_lines(units: CtcUnits, pairs: Sequence[Pair]) -> Iterable[str]:
    """The state is the last frame's token, or 0 after a blank."""
    states = {label: state for state, label in enumerate(_labels(pairs), 1)}
    inputs = {label: units.pdfs_of(EDGE, label)[0] + 1 for label in states}
    blank = units.blank + 1
    yield from ("0", f"0 0 {blank} 0")
    for label, state in states.items():
        yield f"0 {state} {inputs[label]} {label}"
        yield f"{state} {state} {inputs[label]} 0"
        yield f"{state} 0 {blank} 0"
        yield str(state)
    for left, label in pairs:
        if left not in (EDGE, label):  # only a blank parts a phone from its repetition
            yield f"{states[left]} {states[label]} {inputs[label]} {label}"


def _labels(pairs: Iterable[Pair]) -> list[int]:
    return sorted({label for pair in pairs for label in pair} - {EDGE})


def phone_segments(path: Sequence[Pdf]) -> list[PhoneSegment]:
    """The phones along one pdf a frame. Blank frames belong to none."""
    segments: list[PhoneSegment] = []
    for frame, pdf in enumerate(path):
        if pdf.phone is None:
            continue
        if frame > 0 and pdf.role != "enter" and pdf.phone == path[frame - 1].phone:
            segments[-1] = segments[-1]._replace(end=frame + 1)
        else:
            segments.append(PhoneSegment(pdf.phone, frame, frame + 1))
    return segments
