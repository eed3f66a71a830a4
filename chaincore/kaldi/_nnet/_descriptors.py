"""Descriptors: the expressions by which a node reads other nodes.

A descriptor is kept as the list of the terms that it appends. Offset, Round, ReplaceIndex and
Scale are pushed down to the references, which leaves four kinds of term.

Kaldi adds a term's `constant` to every frame, even to those that pad a convolution.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import ClassVar, TypeVar

import numpy as np

from chaincore._errors import FormatError
from chaincore.kaldi._nnet._frames import Floats, Frames, Mask, Times, reusable, scatter

Known = Callable[[str, Times], Mask]  # at which of these times a node has a value
Reads = Iterator[tuple[str, Times]]
TimeMap = Callable[[Times], Times]
Number = TypeVar("Number", int, float)

_DEEPEST_NESTING = 100
_LONGEST_DESCRIPTOR = 1 << 16  # characters


@dataclass
class Scope:
    """The nodes computed so far."""

    batch: int
    frames: dict[str, Frames]

    def known(self, node: str, times: Times) -> Mask:
        return np.isin(times, self.frames[node].times)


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

    def defined(self, times: Times, known: Known) -> Mask:
        return known(self.node, self._source_times(times))

    def reads(self, times: Times, known: Known) -> Reads:
        yield self.node, self._source_times(times)

    def evaluate(self, times: Times, scope: Scope) -> Floats:
        values = scope.frames[self.node].at(self._source_times(times))
        return values if self.scale == 1 else values * np.float32(self.scale)


@dataclass(frozen=True)
class Const:
    constant: float
    dim: int

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return Const(scale * self.constant, self.dim)

    def defined(self, times: Times, known: Known) -> Mask:
        return np.ones(len(times), bool)

    def reads(self, times: Times, known: Known) -> Reads:
        yield from ()

    def evaluate(self, times: Times, scope: Scope) -> Floats:
        return np.full((len(times), scope.batch, self.dim), self.constant, np.float32)


@dataclass(frozen=True)
class Sum:
    terms: tuple["Term", ...]
    dim: int

    @property
    def constant(self) -> float:
        return sum(term.constant for term in self.terms)

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return Sum(tuple(term.transformed(scale, time_maps) for term in self.terms), self.dim)

    def defined(self, times: Times, known: Known) -> Mask:
        return all_defined(self.terms, times, known)

    def reads(self, times: Times, known: Known) -> Reads:
        for term in self.terms:
            yield from term.reads(times, known)

    def evaluate(self, times: Times, scope: Scope) -> Floats:
        total = self.terms[0].evaluate(times, scope)
        for term in self.terms[1:]:
            total = np.add(total, term.evaluate(times, scope), out=reusable(total))
        return total


@dataclass(frozen=True)
class IfDefined:
    term: "Term"
    dim: int
    constant: ClassVar[float] = 0.0  # Kaldi allows no Const inside

    def transformed(self, scale: float, time_maps: tuple[TimeMap, ...]) -> "Term":
        return IfDefined(self.term.transformed(scale, time_maps), self.dim)

    def defined(self, times: Times, known: Known) -> Mask:
        return np.ones(len(times), bool)

    def reads(self, times: Times, known: Known) -> Reads:
        return self.term.reads(times[self.term.defined(times, known)], known)

    def evaluate(self, times: Times, scope: Scope) -> Floats:
        present = self.term.defined(times, scope.known)
        return scatter(self.term.evaluate(times[present], scope), present, 0)


Term = Reference | Const | Sum | IfDefined
Descriptor = tuple[Term, ...]


def all_defined(terms: Descriptor, times: Times, known: Known) -> Mask:
    return reduce(np.logical_and, (term.defined(times, known) for term in terms))


def parse_descriptor(text: str, dims: Mapping[str, int]) -> Descriptor:
    """dims: the dimension of every node that may be named."""
    if len(text) > _LONGEST_DESCRIPTOR:
        raise FormatError(f"a descriptor is past the limit of {_LONGEST_DESCRIPTOR} characters")
    parser = _Parser(text, dims)
    descriptor = parser.descriptor(depth=0)
    parser.expect("")
    return descriptor


def _offset(times: Times, by: int) -> Times:
    return times + by


def _round(times: Times, by: int) -> Times:
    return times - times % by


def _replace(times: Times, by: int) -> Times:
    return np.full_like(times, by)


class _Parser:
    def __init__(self, text: str, dims: Mapping[str, int]) -> None:
        self._tokens = re.findall(r"[(),]|[^\s(),]+", text)[::-1]
        self._dims = dims

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _accept(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and self._next() == token

    def expect(self, token: str) -> None:
        if (found := self._next()) != token:
            raise FormatError(f"expected {token or 'the end'}, found {found or 'the end'}")

    def _number(self, kind: type[Number], *, least: int = -(2**31)) -> Number:
        token = self._next()
        try:
            if least <= kind(token) < 2**31:
                return kind(token)
        except ValueError:
            pass
        raise FormatError(f"expected {kind.__name__} from {least} to 2^31, found {token!r}")

    def descriptor(self, depth: int) -> Descriptor:
        name = self._next()
        if not self._accept("("):
            if name not in self._dims:
                raise FormatError(f"expected the name of a node, found {name!r}")
            return (Reference(name, self._dims[name]),)
        if depth >= _DEEPEST_NESTING:
            raise FormatError(f"descriptors nest more than {_DEEPEST_NESTING} deep")
        terms = self._arguments(name, partial(self.descriptor, depth + 1))
        self.expect(")")
        return terms

    def _arguments(self, function: str, operand: Callable[[], Descriptor]) -> Descriptor:
        match function:
            case "Append":
                return tuple(term for terms in self._list_of(operand) for term in terms)
            case "Sum":
                operands = self._list_of(operand)
                dims = [[term.dim for term in terms] for terms in operands]
                if any(other != dims[0] for other in dims):
                    raise FormatError(f"Sum has operands of dimensions {dims}")
                return tuple(Sum(terms, terms[0].dim) for terms in zip(*operands, strict=True))
            case "IfDefined":
                return tuple(IfDefined(term, term.dim) for term in operand())
            case "Const" | "Scale":
                value = self._number(float)
                self.expect(",")
                if function == "Const":
                    return (Const(value, self._number(int, least=1)),)
                return tuple(term.transformed(value, ()) for term in operand())
            case "Offset" | "Round" | "ReplaceIndex":
                terms = operand()
                self.expect(",")
                time_map = self._time_map(function)
                return tuple(term.transformed(1.0, (time_map,)) for term in terms)
        raise FormatError(f"the descriptor {function} is not supported")

    def _list_of(self, operand: Callable[[], Descriptor]) -> list[Descriptor]:
        operands = [operand()]
        while self._accept(","):
            operands.append(operand())
        return operands

    def _time_map(self, function: str) -> TimeMap:
        if function == "Round":
            return partial(_round, by=self._number(int, least=1))
        if function == "Offset":
            time_map = partial(_offset, by=self._number(int))
            if self._accept(","):
                self._expect_zero_x(function)
            return time_map
        if self._accept("x"):
            self.expect(",")
            self._expect_zero_x(function)
            return partial(_offset, by=0)
        self.expect("t")
        self.expect(",")
        return partial(_replace, by=self._number(int))

    def _expect_zero_x(self, function: str) -> None:
        if self._number(int) != 0:
            raise FormatError(f"{function} on the index x is not supported")
