"""Where and how a call runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chaincore import _core
from chaincore._objective.calls import Backend, Result
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._objective.gpus import bindings, gpu_index, uploaded


class _PerThread(threading.local):
    def __init__(self) -> None:
        # A call removes its workspace from this list while it runs, because a signal handler may
        # start a second call on the same thread.
        self.idle_workspaces: list[_core.Workspace] = []
        self.profile: _core.Profile | None = None


this_thread = _PerThread()


@contextmanager
def cpu_execution(num_threads: int | None, scratch_budget: int | None) -> Iterator[_core.Execution]:
    _check_counts(num_threads, scratch_budget)
    idle = this_thread.idle_workspaces
    workspace = idle.pop() if idle else _core.Workspace()
    hears_signals = threading.current_thread() is threading.main_thread()
    try:
        yield _core.Execution(
            num_threads, scratch_budget, workspace, this_thread.profile, hears_signals
        )
    finally:
        idle.append(workspace)


class HostArrays(Backend):
    """A device that is given NumPy's arrays, and is waited for: the CPU, or the GPU `index`."""

    def __init__(self, execution: Any, index: int | None = None) -> None:
        self._execution, self._index = execution, index

    def graph_of(self, den: DenominatorGraph) -> Any:
        return den._compiled if self._index is None else uploaded(den, self._index)

    def run(self, name: str, *arguments: Any) -> Any:
        module = _core if self._index is None else bindings()
        return getattr(module, name)(*arguments, self._execution)

    def score(self, kind: type[Result], batch: int, name: str, *arguments: Any) -> Result:
        records = self.run(name, *arguments)
        return kind(*(records[field].copy() for field in kind._fields))


@contextmanager
def backend_for(
    device: str, num_threads: int | None, scratch_budget: int | None
) -> Iterator[Backend]:
    index = gpu_index(device)
    if index is None:
        with cpu_execution(num_threads, scratch_budget) as execution:
            yield HostArrays(execution)
        return
    _check_counts(num_threads, scratch_budget)
    cuda = bindings()
    yield HostArrays(cuda.Execution(cuda.Device(index), scratch_budget, this_thread.profile), index)


def _check_counts(num_threads: int | None, scratch_budget: int | None) -> None:
    for name, value, bits in (
        ("num_threads", num_threads, 31),
        ("scratch_budget", scratch_budget, 63),
    ):
        if value is not None and not (hasattr(value, "__index__") and 0 < value < 2**bits):
            raise ValueError(
                f"{name} must be a positive integer below 2**{bits}, or None, not {value!r}"
            )


def build_info() -> dict[str, Any]:
    """Describes this build of chaincore, and what it uses on this machine.

    Returns:
        A dict with the keys `version`; `isa`, the instruction set in use; `available_isas`, those
        that the processor can run; `num_threads`, the default number of threads; and `cuda`,
        whether the CUDA back end was built.
    """
    return {
        "version": _core.VERSION,
        "isa": _core.default_isa(),
        "available_isas": _core.available_isas(),
        "num_threads": _core.default_num_threads(),
        "cuda": _core.cuda is not None,
    }
