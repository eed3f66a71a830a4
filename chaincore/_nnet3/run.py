"""Follows a plan, with any array library and any parameters."""

from collections.abc import Mapping
from dataclasses import replace

from chaincore._nnet3.descriptors import Scope, all_defined, evaluate_where
from chaincore._nnet3.frames import Frames, LooseFrames, Times, joined
from chaincore._nnet3.graph import Graph, Node
from chaincore._nnet3.layers import Call, Parameters
from chaincore._nnet3.ops import Array, ArrayOps
from chaincore._nnet3.plan import Plan, Stage, Step
from chaincore._nnet3.trace import known_in


def run_plan(
    graph: Graph,
    plan: Plan,
    inputs: Mapping[str, Frames],
    outputs: Mapping[str, Times],
    *,
    batch: int,
    ops: ArrayOps,
    parameters: Mapping[str, Parameters],
) -> dict[str, Array]:
    """{name: (times, batch, dim)}, at the times in `outputs`, which the plan was made for.

    parameters: by component. Those that have none may be left out.
    """
    scope = Scope(ops, batch, known_in(plan.times), {})
    for name, (times, values) in inputs.items():
        scope.frames[name] = Frames(times, ops.share(values))
    runner = _Runner(graph, plan, parameters)
    for stage in plan.stages:
        if stage.is_recurrence:
            runner.run_recurrence(stage, scope)
        else:
            [step] = stage.steps
            values = runner.run_step(step, scope)
            if step.name not in graph.read_once:  # a lone reader may overwrite them
                values = ops.share(values)
            scope.frames[step.name] = Frames(step.times, values)
        for name in stage.last_reads:
            del scope.frames[name]
    return {
        name: scope.frames[name].at(times, ops)
        if len(times)
        else ops.full((0, batch, graph.output_dims[name]), 0)
        for name, times in outputs.items()
    }


class _Runner:
    def __init__(self, graph: Graph, plan: Plan, parameters: Mapping[str, Parameters]) -> None:
        self._graph, self._plan, self._parameters = graph, plan, parameters

    def run_step(self, step: Step, scope: Scope) -> Array:
        node = self._graph.nodes[step.name]
        source = Frames(step.source_times, _evaluate_source(node, step.source_times, scope))
        parameters = self._parameters.get(node.component or "", {})
        return node.layer.propagate(source, Call(scope.ops, parameters, step.times, step.used))

    def run_recurrence(self, stage: Stage, scope: Scope) -> None:
        ops = scope.ops
        loose = {name: LooseFrames() for name in {*stage.sources, *(s.name for s in stage.steps)}}
        for name in stage.sources:
            times = self._plan.times[name].times
            loose[name].add(Frames(times, ops.share(scope.frames[name].at(times, ops))), ops)
        inner = replace(scope, frames=dict(loose))
        for step in stage.steps:
            loose[step.name].add(Frames(step.times, ops.share(self.run_step(step, inner))), ops)
        for name in stage.results:
            times = self._plan.times[name].times
            scope.frames[name] = Frames(times, ops.share(loose[name].at(times, ops)))


def _evaluate_source(node: Node, times: Times, scope: Scope) -> Array:
    if not node.source:
        return scope.ops.full((len(times), scope.batch, 0), 0)
    if node.is_padded:
        present = all_defined(node.source, times, scope.known)
        parts = [evaluate_where(present, term, times, scope, term.constant) for term in node.source]
    else:
        parts = [term.evaluate(times, scope) for term in node.source]
    return joined(parts, -1, scope.ops)
