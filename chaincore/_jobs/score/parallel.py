"""Scores the parts of a corpus at once, in this machine's processes or on a Dask cluster."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from chaincore import build_info
from chaincore._corpus import map_in_processes, map_on_cluster
from chaincore._jobs.score.scoring import Job, SequenceScore, Writers, score
from chaincore._jobs.score.tally import Tally


def score_in_parallel(
    job: Job, parts: list[Any], writers: Writers, jobs: int, scheduler: str | None
) -> Tally:
    """`jobs` is the number of processes, where there is no scheduler."""
    jobs = min(jobs, len(parts))
    share_of_cores = None if scheduler else max(1, build_info()["num_threads"] // jobs)
    job = replace(
        job, reader=job.reader.for_workers(), num_threads=job.num_threads or share_of_cores
    )
    task = partial(_score_part, job, wants_rows=writers.sequence is not None)
    if scheduler:
        results = map_on_cluster(task, [part.anchored() for part in parts], scheduler)
    else:
        results = map_in_processes(task, parts, jobs)
    tally = job.new_tally()
    with closing(results):
        for of_part, rows in results:
            tally.merge(of_part)
            if writers.sequence:
                for row in rows:
                    writers.sequence(row)
    return tally


def _score_part(job: Job, part: Any, wants_rows: bool) -> tuple[Tally, list[SequenceScore]]:
    rows: list[SequenceScore] = []
    writers = Writers(sequence=rows.append if wants_rows else None)
    return score(job, [part], writers), rows
