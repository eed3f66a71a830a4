"""From the text of a descriptor to its terms."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from chaincore._errors import FormatError
from chaincore._nnet3.descriptors import Const, Descriptor, IfDefined, Reference, Sum, TimeMap

Number = TypeVar("Number", int, float)

_DEEPEST_NESTING = 100
_LONGEST_DESCRIPTOR = 1 << 16  # characters


def parse_descriptor(text: str, dims: Mapping[str, int]) -> Descriptor:
    """dims: the dimension of every node that may be named."""
    if len(text) > _LONGEST_DESCRIPTOR:
        raise FormatError(f"a descriptor is past the limit of {_LONGEST_DESCRIPTOR} characters")
    parser = _Parser(text, dims)
    descriptor = parser.descriptor(depth=0)
    parser.expect("")
    return descriptor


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
            return TimeMap("round", self._number(int, least=1))
        if function == "Offset":
            time_map = TimeMap("offset", self._number(int))
            if self._accept(","):
                self._expect_zero_x(function)
            return time_map
        if self._accept("x"):
            self.expect(",")
            self._expect_zero_x(function)
            return TimeMap("offset", 0)
        self.expect("t")
        self.expect(",")
        return TimeMap("replace", self._number(int))

    def _expect_zero_x(self, function: str) -> None:
        if self._number(int) != 0:
            raise FormatError(f"{function} on the index x is not supported")
