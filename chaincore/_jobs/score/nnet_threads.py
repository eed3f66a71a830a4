"""Shares the threads of NumPy's BLAS out among groups of sequences."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController


class GroupThreads(ThreadPoolExecutor):
    """A thread that takes a group through all layers keeps it in its own cache.

    It also shares out the work between the matrix products, which BLAS's threads would sit out.
    BLAS's thread count belongs to the whole process, so the command does this, not the library.
    """

    def __init__(self, num_threads: int | None) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        of_blas = max((library["num_threads"] or 1 for library in self._blas.info()), default=1)
        self._num_threads = num_threads or of_blas
        super().__init__(self._num_threads)

    def for_each(self, run: Callable[[slice], None], groups: list[slice]) -> None:
        with self._blas.limit(limits=max(1, self._num_threads // max(1, len(groups)))):
            list(self.map(run, groups))
