"""Runs a stored model's plans on a module's tensors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from torch import Tensor

from chaincore._nnet3 import (
    Context,
    Frames,
    Graph,
    Plan,
    Planner,
    StoredModel,
    Times,
    compile_model,
    run_plan,
)
from chaincore._tables import ChainExample
from chaincore.torch._nnet3._layers import for_torch
from chaincore.torch._nnet3._ops import TorchOps
from chaincore.torch._nnet3._utterances import Utterances

Tensors = Mapping[str, Mapping[str, Tensor]]  # by component, and then by name


class Network:
    """The part of a module that training does not change."""

    def __init__(self, model: StoredModel) -> None:
        self.model, self.graph = model, compile_model(model)
        self._planner = Planner(self.graph)
        self._frozen = for_torch(self.graph, model, live_batch_norm=False)
        self._live = for_torch(self.graph, model, live_batch_norm=True)

    def runner(self, tensors: Tensors, ops: TorchOps, *, live_batch_norm: bool) -> "Runner":
        return Runner(self._live if live_batch_norm else self._frozen, self._planner, tensors, ops)


@dataclass
class Runner:
    """A network with the tensors of one call. Its outputs are (batch, frames, dim)."""

    graph: Graph
    planner: Planner
    tensors: Tensors
    ops: TorchOps

    def on_eg(self, eg: ChainExample, names: Iterable[str] | None) -> dict[str, Tensor]:
        plan, batch, arrays, times, nodes = self.planner.for_eg(eg, names)
        inputs = {
            name: Frames(frames.times, self.ops.from_numpy(frames.values).to(self.ops.dtype))
            for name, frames in arrays.items()
        }
        outputs = self._run(plan, batch, inputs, times)
        return {name: outputs[node] for name, node in nodes.items()}

    def on_utterances(self, batch: Utterances, names: Iterable[str] | None) -> dict[str, Tensor]:
        dims, lengths = self.graph.output_dims, tuple(batch.output_lengths.tolist())
        nodes = self.planner.nodes_for(dims if names is None else names)
        chosen = dict.fromkeys(nodes.values())
        # A recurrent layer starts where its input does, so an output would change if it had the
        # context of another. Those that need the same context run together.
        groups: dict[Context, list[str]] = {}
        for name in chosen:
            self.planner.check_output(name)
            groups.setdefault(self.planner.context((name,)), []).append(name)

        outputs = {name: self.ops.full((len(lengths), 0, dims[name]), 0) for name in chosen}
        for context, group in groups.items() if any(lengths) else ():
            request = self.planner.for_utterances(lengths, tuple(group), batch.subsampling, context)
            inputs = batch.inputs(request.input_times)
            outputs |= self._run(request.plan, len(lengths), inputs, request.outputs)
        return {name: batch.padded(outputs[node]) for name, node in nodes.items()}

    def _run(
        self, plan: Plan, batch: int, inputs: Mapping[str, Frames], times: Mapping[str, Times]
    ) -> dict[str, Tensor]:
        outputs = run_plan(
            self.graph, plan, inputs, times, batch=batch, ops=self.ops, parameters=self.tensors
        )
        return {name: output.swapaxes(0, 1) for name, output in outputs.items()}
