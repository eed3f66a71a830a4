"""Descriptors: the expressions by which a node reads other nodes.

A descriptor is kept as the list of the terms that it appends. Offset, Round, ReplaceIndex and
Scale are pushed down to the references, which leaves four kinds of term.

Kaldi adds a term's `constant` to every frame, even to those that pad a convolution.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from chaincore._nnet3.frames import Frames, Known, LooseFrames, Mask, Times, everywhere
from chaincore._nnet3.ops import Array, ArrayOps

# A node, the time that is read for each time asked for, and where it is truly read.
Reads = Iterator[tuple[str, Times, Mask]]
# Each reference, and whether the term is undefined without it.
References = Iterator[tuple["Reference", bool]]


@dataclass
class Scope:
    """The nodes computed so far."""

    ops: ArrayOps
    batch: int
    known: Known
    frames: dict[str, Frames | LooseFrames]


class TimeMap(NamedTuple):
    kind: Literal["offset", "round", "replace"]
    by: int

    def __call__(self, times: Times) -> Times:
        if self.kind == "offset":
            return times + self.by
        return times - times % self.by if self.kind == "round" else np.full_like(times, self.by)


@dataclass(frozen=True)
class Reference:
    node: str
    dim: int
    scale: float = 1.0
    time_maps: tuple[TimeMap, ...] = ()  # outermost first
    constant: ClassVar[float] = 0.0

    def _source_times(self, times: Times) -> Times:
        for time_map in self.time_maps:
            times = time_map(times)
        return times

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return replace(self, scale=scale * self.scale, time_maps=time_maps + self.time_maps)

    def references(self) -> References:
        yield self, True

    def defined(self, times: Times, known: Known) -> Mask:
        return known(self.node, self._source_times(times))

    def reads(self, times: Times, used: Mask, known: Known) -> Reads:
        yield self.node, self._source_times(times), used

    def evaluate(self, times: Times, scope: Scope) -> Array:
        values = scope.frames[self.node].at(self._source_times(times), scope.ops)
        return values if self.scale == 1 else values * self.scale


@dataclass(frozen=True)
class Const:
    constant: float
    dim: int

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return Const(scale * self.constant, self.dim)

    def references(self) -> References:
        yield from ()

    def defined(self, times: Times, known: Known) -> Mask:
        return everywhere(times)

    def reads(self, times: Times, used: Mask, known: Known) -> Reads:
        yield from ()

    def evaluate(self, times: Times, scope: Scope) -> Array:
        return scope.ops.full((len(times), scope.batch, self.dim), self.constant)


@dataclass(frozen=True)
class Sum:
    terms: tuple["Term", ...]
    dim: int

    @property
    def constant(self) -> float:
        return sum(term.constant for term in self.terms)

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return Sum(tuple(term.transformed(scale, time_maps) for term in self.terms), self.dim)

    def references(self) -> References:
        for term in self.terms:
            yield from term.references()

    def defined(self, times: Times, known: Known) -> Mask:
        return all_defined(self.terms, times, known)

    def reads(self, times: Times, used: Mask, known: Known) -> Reads:
        for term in self.terms:
            yield from term.reads(times, used, known)

    def evaluate(self, times: Times, scope: Scope) -> Array:
        return reduce(scope.ops.add, (term.evaluate(times, scope) for term in self.terms))


@dataclass(frozen=True)
class IfDefined:
    term: "Term"
    dim: int
    constant: ClassVar[float] = 0.0  # Kaldi allows no Const inside

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return IfDefined(self.term.transformed(scale, time_maps), self.dim)

    def references(self) -> References:
        return ((reference, False) for reference, _ in self.term.references())

    def defined(self, times: Times, known: Known) -> Mask:
        return everywhere(times)

    def reads(self, times: Times, used: Mask, known: Known) -> Reads:
        return self.term.reads(times, used & self.term.defined(times, known), known)

    def evaluate(self, times: Times, scope: Scope) -> Array:
        return evaluate_where(self.term.defined(times, scope.known), self.term, times, scope, 0)


Term = Reference | Const | Sum | IfDefined
Descriptor = tuple[Term, ...]


def all_defined(terms: Descriptor, times: Times, known: Known) -> Mask:
    masks = (term.defined(times, known) for term in terms)
    return reduce(np.logical_and, masks, everywhere(times))


def evaluate_where(present: Mask, term: Term, times: Times, scope: Scope, padding: float) -> Array:
    """The term's values where it is `present`, and `padding` elsewhere."""
    if present.all():
        return term.evaluate(times, scope)
    computed = present.any(axis=1)
    if not computed.any():
        return Const(padding, term.dim).evaluate(times, scope)
    # Any frame that exists can stand in for those that are then masked.
    values = term.evaluate(np.where(computed, times, times[computed][0]), scope)
    return scope.ops.where(present[..., None], values, padding)
