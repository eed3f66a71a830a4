"""Runs a plan in NumPy on a few sequences at a time, so that memory does not follow the batch."""

from collections.abc import Callable, Mapping

import numpy as np

from chaincore._nnet3.frames import Floats, Frames, Times
from chaincore._nnet3.graph import Graph
from chaincore._nnet3.ops import NUMPY
from chaincore._nnet3.plan import Plan
from chaincore._nnet3.run import run_plan

# A step of a recurrence has only a frame or so of each sequence, so its groups are larger.
_RECURRENT_GROUP_FRAMES = 4400
_LARGEST_KEPT_BLOCK = 30 << 20  # bytes; glibc takes no notice of a block past 32 MiB

ForEach = Callable[[Callable[[slice], None], list[slice]], None]


def one_by_one(run: Callable[[slice], None], groups: list[slice]) -> None:
    for group in groups:
        run(group)


class GroupRunner:
    def __init__(self, graph: Graph, for_each: ForEach) -> None:
        self._graph, self._for_each = graph, for_each
        _keep_freed_memory(graph)

    def fill(
        self,
        results: Mapping[str, Floats],
        batch: int,
        plan: Plan,
        inputs_of: Callable[[slice], Mapping[str, Frames]],
        times: Mapping[str, Times],
        *,
        group_frames: int,
    ) -> None:
        """Fills each (batch, frames, dim) result with its output at `times`."""

        def run_group(group: slice) -> None:
            with np.errstate(all="ignore"):
                outputs = run_plan(
                    self._graph,
                    plan,
                    inputs_of(group),
                    times,
                    batch=group.stop - group.start,
                    ops=NUMPY,
                    parameters=self._graph.parameters,
                )
            for name, result in results.items():
                result[group] = outputs[name].swapaxes(0, 1)

        self._for_each(run_group, _even_groups(batch, plan, group_frames))


def _keep_freed_memory(graph: Graph) -> None:
    """Saves the page faults of giving memory back to the system after every group.

    glibc keeps twice as much as the largest block that was ever freed. This one is never touched.
    """
    widest = max((node.layer.output_dim for node in graph.nodes.values()), default=0)
    np.empty(min(4 * widest * _RECURRENT_GROUP_FRAMES, _LARGEST_KEPT_BLOCK), np.uint8)


def _even_groups(batch: int, plan: Plan, group_frames: int) -> list[slice]:
    is_recurrent = any(stage.is_recurrence for stage in plan.stages)
    longest = max((len(times) for times, _ in plan.times.values()), default=1)
    most = max(1, (_RECURRENT_GROUP_FRAMES if is_recurrent else group_frames) // longest)
    count = -(-batch // most)
    return [slice(batch * i // count, batch * (i + 1) // count) for i in range(count)]
