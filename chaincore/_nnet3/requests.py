"""What a network is given and asked for, in an eg or in a batch of utterances."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chaincore._nnet3.frames import Frames, Times, TimeSet
from chaincore._nnet3.graph import Graph
from chaincore._nnet3.plan import Plan, make_plan
from chaincore._nnet3.trace import required
from chaincore._tables import ChainExample, language_of, node_for

_LARGEST_MODULUS = 1024
_KEPT_PLANS = 64

_TimesKey = tuple[tuple[str, bytes], ...]


class Context(NamedTuple):
    """Input frames before the first output, and after the last."""

    left: int
    right: int


class EgRequest(NamedTuple):
    plan: Plan
    batch: int
    inputs: dict[str, Frames]  # in NumPy
    outputs: dict[str, Times]  # by node
    nodes: dict[str, str]  # the output node of each name that was asked for


class UtteranceRequest(NamedTuple):
    """The first output is at t = 0, and so is the i-vector. Times are those of the longest."""

    plan: Plan
    input_times: Times
    outputs: dict[str, Times]


class Planner:
    """Makes a graph's plans, and keeps the latest. It is safe to share between threads."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.context = lru_cache(_KEPT_PLANS)(self._context)
        self.for_utterances = lru_cache(_KEPT_PLANS)(self._for_utterances)
        self._for_times = lru_cache(_KEPT_PLANS)(self._plan_for_times)

    def check_output(self, name: str) -> None:
        if name not in (available := self._graph.output_dims):
            raise ValueError(f"the model has no output {name!r}, only {list(available)}")

    def _context(self, outputs: tuple[str, ...]) -> Context:
        """The least with which these outputs can be computed at any time."""
        if (modulus := self._graph.modulus) > _LARGEST_MODULUS:
            raise ValueError(
                f"the model's Round() periods are past the limit of {_LARGEST_MODULUS}"
            )
        # Sequence s asks for the time s alone.
        asked = TimeSet(np.arange(modulus), np.eye(modulus, dtype=bool))
        times, mask = required(self._graph, dict.fromkeys(outputs, asked))["input"]
        rows, sequences = mask.nonzero()
        ahead = times[rows] - sequences
        return Context(-int(ahead.min(initial=0)), int(ahead.max(initial=0)))

    def _for_utterances(
        self, lengths: Sequence[int], outputs: tuple[str, ...], subsampling: int, context: Context
    ) -> UtteranceRequest:
        """lengths: a tuple of each utterance's output frames, or of one number for them all."""
        last = (np.array(lengths if len(set(lengths)) > 1 else lengths[:1]) - 1) * subsampling
        output_times = np.arange(0, last.max() + 1, subsampling)
        input_times = np.arange(-context.left, last.max() + context.right + 1)
        given = {
            "input": TimeSet.of(input_times, input_times[:, None] <= last + context.right),
            "ivector": TimeSet.of(np.zeros(1, np.int64)),
        }
        if others := self._graph.input_dims.keys() - given:
            raise ValueError(f"only egs can give the model its inputs {sorted(others)}")
        asked = TimeSet.of(output_times, output_times[:, None] <= last)
        inputs = {name: given[name] for name in self._graph.input_dims}
        plan = make_plan(self._graph, inputs, dict.fromkeys(outputs, asked))
        return UtteranceRequest(plan, input_times, dict.fromkeys(outputs, output_times))

    def nodes_for(self, names: Iterable[str], language: str | None = None) -> dict[str, str]:
        """The output node that each name means, which in a chain2 model has another name."""
        listed = [names] if isinstance(names, str) else names
        return {name: node_for(self._graph.output_dims, name, language) for name in listed}

    def for_eg(self, eg: ChainExample, names: Iterable[str] | None) -> EgRequest:
        """names: by default the eg's own outputs, and their "-xent" where the model has it."""
        try:
            nodes, outputs = self._outputs(eg, names)
            batch = max(map(len, eg.inputs.values()), default=0)
            inputs = {name: self._input(eg, name, batch) for name in self._graph.input_dims}
            input_times = {name: frames.times for name, frames in inputs.items()}
            plan = self._for_times(_key(input_times), _key(outputs))
        except ValueError as error:
            raise ValueError(f"eg {eg.key!r}: {error}") from None
        return EgRequest(plan, batch, inputs, outputs, nodes)

    def _plan_for_times(self, *keys: _TimesKey) -> Plan:
        inputs, outputs = (
            {name: TimeSet.of(np.frombuffer(times, np.int64)) for name, times in key}
            for key in keys
        )
        return make_plan(self._graph, inputs, outputs)

    def _outputs(
        self, eg: ChainExample, names: Iterable[str] | None
    ) -> tuple[dict[str, str], dict[str, Times]]:
        """The node of each name, and the times of each node."""
        language, heads = language_of(eg.key), self._graph.output_dims
        by_name = {f"{name}-xent": t for name, t in eg.output_times.items()} | dict(eg.output_times)
        offered = self.nodes_for(by_name, language)
        if names is None:
            names = [*eg.output_times, *(name for name, node in offered.items() if node in heads)]
        nodes = self.nodes_for(names, language)
        times = {node: by_name[name] for name, node in offered.items()}
        for node in nodes.values():
            self.check_output(node)
            if node not in times:
                raise ValueError(f"it has no times for {node!r}, only {list(eg.output_times)}")
        return nodes, {node: np.asarray(times[node], np.int64) for node in nodes.values()}

    def _input(self, eg: ChainExample, name: str, batch: int) -> Frames:
        """An input that the eg lacks has no frames."""
        dim = self._graph.input_dims[name]
        times = np.asarray(eg.input_times[name] if name in eg.inputs else [], np.int64)
        values = np.asarray(eg.inputs.get(name, np.zeros((batch, 0, dim))), np.float32)
        if values.shape != (shape := (batch, len(times), dim)):
            raise ValueError(f"the model takes {name!r} as {shape}, but it is {values.shape}")
        order = np.argsort(times)
        return Frames(times[order], values.swapaxes(0, 1)[order])


def _key(times: Mapping[str, Times]) -> _TimesKey:
    return tuple((name, values.tobytes()) for name, values in times.items())
