"""Kaldi's decision tree, which gives a pdf for a phone, its neighbours and a pdf-class."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._files import Name
from chaincore._tables import Stream, open_object

NO_PDF = -1

_PDF_CLASS = -1  # a question's key; the others are places in the window of phones
_MOST_NODES = 1 << 22
_UNSIGNED_32_BITS = b"\xfc"


@dataclass(slots=True)
class _Question:
    """With `yes`, the children are for these values and for the rest. Without, for each value."""

    key: int
    yes: NDArray[np.int32] | None
    children: list["_Question | int"] = field(default_factory=list)  # a number is a pdf


@dataclass(frozen=True)
class Tree:
    centre: int  # the phone's own place in the window
    neighbours: frozenset[int]  # that the questions ask about: -1 is the left one, 1 the right
    root: _Question | int

    def left_biphone_pdfs(self, num_phones: int, num_classes: int) -> NDArray[np.int32]:
        """Pdfs by [pdf-class, left phone, phone], or NO_PDF. Phone 0 is the utterance's start."""
        if self.neighbours - {-1}:
            raise ValueError("the tree asks about other neighbours than the left one")
        table = np.full((num_classes, num_phones + 1, num_phones + 1), NO_PDF, np.int32)
        axis_of = {_PDF_CLASS: 0, self.centre: 2} | dict.fromkeys(range(self.centre), 1)
        # Each node is reached by a block of the table: some values along each axis.
        pending = [(self.root, [np.arange(size) for size in table.shape])]
        while pending:
            node, block = pending.pop()
            if isinstance(node, int):
                table[np.ix_(*block)] = node
                continue
            axis = axis_of[node.key]
            values = block[axis]
            choices = values if node.yes is None else np.where(np.isin(values, node.yes), 0, 1)
            for choice in np.unique(choices[choices < len(node.children)]).tolist():
                part = [*block[:axis], values[choices == choice], *block[axis + 1 :]]
                pending.append((node.children[choice], part))
        return table


def read_tree(path: Name) -> Tree:
    """Binary or text. Raises FormatError for anything else."""
    with open_object(path) as stream:
        stream.expect("ContextDependency")
        width, centre = stream.read_count(), stream.read_count()
        if not centre < width <= 64:
            raise FormatError(f"the phone's place is {centre}, in a window of {width} phones")
        if stream.accept("ToLength"):  # in very old trees
            _read_map(stream, width)
        stream.expect("ToPdf")
        root, keys = _read_map(stream, width)
        stream.expect("EndContextDependency")
    return Tree(centre, frozenset(key - centre for key in keys - {_PDF_CLASS, centre}), root)


def _read_map(stream: Stream, width: int) -> tuple[_Question | int, set[int]]:
    """The root, and the keys that are asked about. Trees can be too deep for recursion."""
    keys: set[int] = set()
    unfinished: list[tuple[_Question, int]] = []  # each with its number of children
    for _ in range(_MOST_NODES):
        node, num_children = _read_node(stream)
        if unfinished:
            unfinished[-1][0].children.append(node)
        if isinstance(node, _Question):
            if not _PDF_CLASS <= node.key < width:
                raise FormatError(f"a question asks about place {node.key} of {width} phones")
            keys.add(node.key)
            unfinished.append((node, num_children))
        while unfinished and len(unfinished[-1][0].children) == unfinished[-1][1]:
            node, _ = unfinished.pop()
            stream.expect(")" if node.yes is None else "}")
        if not unfinished:
            return node, keys
    raise FormatError(f"the tree is past the limit of {_MOST_NODES} nodes")


def _read_node(stream: Stream) -> tuple[_Question | int, int]:
    """A node without its children, and how many it has."""
    match kind := stream.read_token():
        case "NULL":
            return NO_PDF, 0
        case "CE":
            return stream.read_count(), 0
        case "SE":
            question = _Question(stream.read_int(), stream.read_int_vector())
            stream.expect("{")
            return question, 2
        case "TE":
            question, size = _Question(stream.read_int(), None), _read_unsigned(stream)
            stream.expect("(")
            return question, size
    raise FormatError(f"expected a node of a tree (CE, SE, TE or NULL), got {kind!r:.40}")


def _read_unsigned(stream: Stream) -> int:
    if not stream.binary:
        return stream.read_count()
    if stream.read_bytes(1) != _UNSIGNED_32_BITS:
        raise FormatError("expected the size of a table")
    return int.from_bytes(stream.read_bytes(4), "little")
