"""Runs one task for each part of a corpus on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

from tqdm import tqdm

from chaincore._corpus.worker_calls import call_in_worker
from chaincore._extras import import_extra

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def map_on_cluster(
    task: Callable[[_Part], _Result], parts: Sequence[_Part], scheduler: str
) -> Generator[_Result, None, None]:
    """As `map`, in the order of `parts`, so that every run is the same.

    A task must only read: then Dask can run it again if its worker dies, and it counts once.
    """
    distributed = import_extra("distributed", extra="dask")
    told: set[str] = set()
    with warnings.catch_warnings(), distributed.Client(scheduler, set_as_default=False) as client:
        warnings.filterwarnings("ignore", "Sending large graph")
        # Data that is scattered dies with its worker; the result of a task is made again.
        unpickled = client.submit(pickle.loads, pickle.dumps(task), pure=False)
        futures = [client.submit(call_in_worker, unpickled, part, pure=False) for part in parts]
        for part in tqdm(parts, unit=" parts", disable=None, leave=False):
            try:
                reply = futures.pop(0).result()
            except distributed.KilledWorker:
                raise ChildProcessError(f"every worker that took {part} died") from None
            except distributed.CancelledError:
                raise ChildProcessError(f"the cluster gave up on {part}") from None
            yield reply.unwrap(told)
