"""Where and how a call runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from chaincore import _core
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


class Backend(NamedTuple):
    """One device's bindings, which all have the CPU's signatures."""

    calls: Any
    execution: Any
    graph_of: Callable[[DenominatorGraph], Any]


@contextmanager
def backend_for(
    device: str, num_threads: int | None, scratch_budget: int | None
) -> Iterator[Backend]:
    index = gpu_index(device)
    if index is None:
        with cpu_execution(num_threads, scratch_budget) as execution:
            yield Backend(_core, execution, lambda den: den._compiled)
        return
    _check_counts(num_threads, scratch_budget)
    calls = bindings()
    execution = calls.Execution(calls.Device(index), scratch_budget, this_thread.profile)
    yield Backend(calls, execution, lambda den: uploaded(den, index))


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
