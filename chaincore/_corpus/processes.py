"""Spreads calls that hold the GIL over this machine's cores."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD = 4  # items in flight for each process: enough to cover a slow one, few enough for memory
_function: Callable[[Any], Any]  # in a child


def map_in_processes(
    function: Callable[[_Item], _Result], items: Iterable[_Item], count: int
) -> Generator[_Result, None, None]:
    """As `map`. The processes are forked, so they share what `function` holds, such as a graph."""
    rest = iter(items)
    first = deque(islice(rest, count))
    everything = chain((first.popleft() for _ in range(len(first))), rest)
    if len(first) < 2:
        with threadpool_limits(count):
            yield from map(function, everything)
        return
    pool = ProcessPoolExecutor(len(first), multiprocessing.get_context("fork"), _start, (function,))
    try:
        running: deque[Future[_Result]] = deque()
        for item in everything:
            with warnings.catch_warnings():
                # The other threads are BLAS's and OpenMP's, and a child uses neither's.
                warnings.filterwarnings("ignore", ".*fork")
                running.append(pool.submit(_call, item))
            if len(running) > _AHEAD * count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool:
        raise ChildProcessError(
            "a worker process died; if memory ran out, give a smaller --num-threads"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    threadpool_limits(1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # the parent reports it, and tidies up
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
