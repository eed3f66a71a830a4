"""Spreads calls that hold the GIL over this machine's cores."""

import gc
import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from chaincore._corpus.worker_calls import Reply, call_in_worker

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD = 4  # items in flight for each process: enough to cover a slow one, few enough for memory
_MOST_BYTES = 1 << 30  # of the items in flight together
_function: Callable[[Any], Any]  # in a child


def map_in_processes(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    count: int,
    *,
    size_of: Callable[[_Item], int] = lambda _: 0,
) -> Generator[_Result, None, None]:
    """As `map`. The processes are forked, so they share what `function` holds, such as a graph.

    `size_of` gives an item's bytes. Fewer large items are in flight, and the largest stay here.
    """
    processes, everything = _count_processes(iter(items), count, size_of)
    if processes < 2:
        with threadpool_limits(count):
            yield from map(function, everything)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start, (function,))
    running: deque[tuple[Future[Reply[_Result]], int]] = deque()
    told: set[str] = set()

    def take_oldest() -> _Result:
        return running.popleft()[0].result().unwrap(told)

    try:
        for item in everything:
            size = size_of(item)
            room = _MOST_BYTES - size
            while running and (len(running) > _AHEAD * count or sum(n for _, n in running) > room):
                yield take_oldest()
            if size > _MOST_BYTES:  # nothing could run beside it, and sending it would copy it
                yield function(item)
                continue
            with warnings.catch_warnings():
                # The other threads are BLAS's and OpenMP's, which a child does not wait for.
                warnings.filterwarnings("ignore", ".*fork")
                running.append((pool.submit(_call, item), size))
        while running:
            yield take_oldest()
    except BrokenProcessPool:
        raise ChildProcessError(
            "a worker process died; if memory ran out, give a smaller --num-threads"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _count_processes(
    items: Iterator[_Item], most: int, size_of: Callable[[_Item], int]
) -> tuple[int, Iterator[_Item]]:
    """Looks ahead, so as to start no more processes than items. Gives all the items back."""
    seen: deque[_Item] = deque()
    size = 0
    for item in islice(items, most):
        seen.append(item)
        if (size := size + size_of(item)) > _MOST_BYTES:
            break
    processes = most if size > _MOST_BYTES else len(seen)
    return processes, chain((seen.popleft() for _ in range(len(seen))), items)


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    gc.freeze()  # the parent's garbage may wait, when it is freed, for threads that are not here
    threadpool_limits(1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.SIG_DFL)  # the parent reports it, and tidies up
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call(item: Any) -> Reply[Any]:
    return call_in_worker(_function, item)
