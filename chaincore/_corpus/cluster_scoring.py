"""Scores the parts of a corpus at once, one task for each."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from chaincore._corpus.cluster import Cluster
from chaincore._corpus.scoring import Job, SequenceScore, Writers, score
from chaincore._corpus.tally import Tally


def score_on_cluster(job: Job, parts: list[Any], writers: Writers, cluster: Cluster) -> Tally:
    num_threads = job.num_threads or cluster.threads_per_job()
    job = replace(job, reader=job.reader.for_workers(), num_threads=num_threads)
    tally = job.new_tally()
    task = partial(_score_part, wants_rows=writers.sequence is not None)
    with closing(cluster.map(task, job, [part.anchored() for part in parts])) as results:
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
