"""Applies a function to every utterance of a corpus: the work of align and decode."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from tqdm import tqdm

from chaincore import FormatError, build_info
from chaincore._corpus.cluster import map_on_cluster
from chaincore._corpus.processes import map_in_processes
from chaincore._corpus.utterances import Entry, Part, StoredOutputs, Utterance

_Result = TypeVar("_Result")


class Failure(NamedTuple):
    """Why one utterance has no result."""

    cause: str


@dataclass(frozen=True)
class Corpus:
    parts: list[Part]
    num_processes: int | None = None  # by default, one for each core
    scheduler: str | None = None  # the address of a Dask cluster
    frame_shift: float | None = None  # seconds, if a model computes the outputs

    def map(
        self, work: Callable[[Utterance], _Result], *, expected: int | None = None
    ) -> Generator[tuple[str, _Result | Failure], None, None]:
        """Yields each utterance's key and result, in the corpus's order.

        `work` and its results must pickle. It raises ValueError to fail one utterance, and the
        rest go on. `expected` is the number of utterances, if known, for the progress bar.
        """
        seen = set()
        outcomes = (
            self._on_cluster(work, self.scheduler) if self.scheduler else self._here(work, expected)
        )
        with closing(outcomes):
            for key, outcome in outcomes:
                if key in seen:
                    raise FormatError(f"the utterance {key!r} comes twice")
                seen.add(key)
                yield key, outcome

    def _here(
        self, work: Callable[[Utterance], _Result], expected: int | None
    ) -> Generator[tuple[str, _Result | Failure], None, None]:
        count = self.num_processes or build_info()["num_threads"]
        attempt = partial(_attempt, work)
        with (
            closing(self._entries()) as entries,
            closing(map_in_processes(attempt, entries, count, size_of=_size_of)) as outcomes,
            tqdm(outcomes, total=expected, unit=" utterances", disable=None, leave=False) as bar,
        ):
            yield from bar

    def _on_cluster(
        self, work: Callable[[Utterance], _Result], scheduler: str
    ) -> Generator[tuple[str, _Result | Failure], None, None]:
        parts = [part.anchored() for part in self.parts]
        with closing(map_on_cluster(partial(_attempt_all, work), parts, scheduler)) as results:
            for outcomes in results:
                yield from outcomes

    def _entries(self) -> Generator[Entry, None, None]:
        for part in self.parts:
            yield from part.entries()


def _size_of(entry: Entry) -> int:
    return entry.array.nbytes if isinstance(entry, StoredOutputs) else 0


def _attempt(work: Callable[[Utterance], _Result], entry: Entry) -> tuple[str, _Result | Failure]:
    try:
        return entry.key, work(entry.load())
    except (ValueError, OSError) as error:
        return entry.key, Failure(str(error))


def _attempt_all(
    work: Callable[[Utterance], _Result], part: Part
) -> list[tuple[str, _Result | Failure]]:
    return [_attempt(work, entry) for entry in part.entries()]
