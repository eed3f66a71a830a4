"""Runs one task for each part of a corpus on Dask."""

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from chaincore import build_info
from chaincore._extras import import_extra

_Shared = TypeVar("_Shared")
_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Cluster:
    """The Dask cluster at `scheduler`, or else `jobs` processes on this machine."""

    jobs: int
    scheduler: str | None

    @classmethod
    def if_wanted(cls, jobs: int, scheduler: str | None, num_parts: int) -> "Cluster | None":
        jobs = min(jobs, num_parts)
        return cls(jobs, scheduler) if scheduler is not None or jobs > 1 else None

    def threads_per_job(self) -> int | None:
        """This machine's cores, shared out. None where the workers are elsewhere."""
        return None if self.scheduler else max(1, build_info()["num_threads"] // self.jobs)

    def map(
        self, task: Callable[[_Shared, _Part], _Result], shared: _Shared, parts: Sequence[_Part]
    ) -> Generator[_Result, None, None]:
        """Yields `task(shared, part)` in the order of `parts`, so that every run is the same.

        A task must only read: then Dask can run it again if its worker dies, and it counts once.
        """
        distributed = import_extra("distributed", extra="dask")
        with self._connect(distributed) as client:
            # Data that is scattered dies with its worker; the result of a task is made again.
            unpickled = client.submit(pickle.loads, pickle.dumps(shared), pure=False)
            futures = [client.submit(task, unpickled, part, pure=False) for part in parts]
            for part in tqdm(parts, unit=" parts", disable=None, leave=False):
                try:
                    result = futures.pop(0).result()
                except distributed.KilledWorker:
                    raise ChildProcessError(f"every worker that took {part} died") from None
                except distributed.CancelledError:
                    raise ChildProcessError(f"the cluster gave up on {part}") from None
                yield result

    @contextmanager
    def _connect(self, distributed: Any) -> Iterator[Any]:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Sending large graph")
            cluster = self.scheduler or stack.enter_context(
                distributed.LocalCluster(
                    n_workers=self.jobs,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
            )
            yield stack.enter_context(distributed.Client(cluster, set_as_default=False))
