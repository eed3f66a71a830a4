"""Keeps a signal that ends the process from leaving drafts, or half a change, behind.

Python lets only the main thread set handlers, so in other threads all this does nothing.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# What terminals, `kill` and job schedulers send. SIGINT is an exception in Python already.
_FATAL = (
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGXCPU,
)

_temporary: set[Path] = set()
os.register_at_fork(after_in_child=_temporary.clear)  # a child must not remove its parent's files


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _remove_and_die(number: int, frame: object) -> None:
    for path in list(_temporary):
        with suppress(OSError):
            path.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _swap_handlers(old: object, new: "signal._HANDLER") -> None:
    for number in _FATAL if _is_main_thread() else ():
        if signal.getsignal(number) == old:
            signal.signal(number, new)


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Removes `path` when the block ends, or a signal ends the process.

    A signal that the program ignores, or handles itself, is left to it.
    """
    _temporary.add(path)
    _swap_handlers(signal.SIG_DFL, _remove_and_die)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()
        _temporary.discard(path)
        if not _temporary:
            _swap_handlers(_remove_and_die, signal.SIG_DFL)


@contextmanager
def signals_postponed() -> Iterator[None]:
    """A signal that arrives during the block takes effect after it."""
    arrived: list[int] = []
    try:
        with ExitStack() as handlers:
            for number in (signal.SIGINT, *_FATAL) if _is_main_thread() else ():
                # getsignal gives None for a handler set by C code, which Python cannot restore.
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: arrived.append(number))
            yield
    finally:
        for postponed in arrived:
            signal.raise_signal(postponed)
