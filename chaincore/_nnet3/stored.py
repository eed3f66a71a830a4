"""A model as its file stores it, with nothing lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._nnet3.components import KINDS
from chaincore._nnet3.fields import Fields, read_fields
from chaincore._nnet3.transition_model import StoredTransitions, parse_stored_transitions
from chaincore._tables import Stream

_MOST_NODES = 1 << 16
_OTHER_MODELS = {"<DIMENSION>": "a GMM model", "<Nnet>": "an nnet1 or nnet2 model"}


class Component(NamedTuple):
    kind: str  # such as "TdnnComponent"
    fields: Fields


class AcousticParts(NamedTuple):
    """What an `.mdl` holds besides its network."""

    transitions: StoredTransitions
    left_context: int
    right_context: int
    priors: NDArray[np.floating[Any]]


@dataclass(frozen=True)
class StoredModel:
    node_lines: list[str]
    components: dict[str, Component]
    acoustic: AcousticParts | None  # None for a raw model


def parse_model(stream: Stream) -> StoredModel:
    transitions = parse_stored_transitions(stream) if stream.accept("<TransitionModel>") else None
    for token, other in _OTHER_MODELS.items():
        if stream.accept(token):
            raise FormatError(f"expected <Nnet3>, found {token!r}: {other} cannot be run")
    stream.expect("<Nnet3>")
    lines, components = _read_node_lines(stream), _read_components(stream)
    stream.expect("</Nnet3>")
    if transitions is None:
        return StoredModel(lines, components, None)
    stream.expect("<LeftContext>")
    left_context = stream.read_int()
    stream.expect("<RightContext>")
    right_context = stream.read_int()
    stream.expect("<Priors>")
    acoustic = AcousticParts(transitions, left_context, right_context, stream.read_vector())
    return StoredModel(lines, components, acoustic)


@contextmanager
def in_component(name: str, kind: str) -> Iterator[None]:
    """Format errors gain the component's name."""
    try:
        yield
    except FormatError as error:
        raise type(error)(f"component {name!r} ({kind}): {error}") from None


def _read_node_lines(stream: Stream) -> list[str]:
    lines: list[str] = []
    while not stream.peek_token().startswith("<"):
        if len(lines) == _MOST_NODES:
            raise FormatError(f"the model is past the limit of {_MOST_NODES} nodes")
        lines.append(stream.read_line().decode(errors="surrogateescape").strip())
    return lines


def _read_components(stream: Stream) -> dict[str, Component]:
    components = {}
    stream.expect("<NumComponents>")
    for _ in range(stream.read_count()):
        stream.expect("<ComponentName>")
        name, kind = stream.read_token(), stream.read_token().strip("<>")
        with in_component(name, kind):
            if kind not in KINDS:
                raise FormatError("this type of component is not supported")
            if name in components:
                raise FormatError("an earlier component has the same name")
            components[name] = Component(kind, read_fields(stream, kind))
    return components
