"""Scores many archives at once, one task for each."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from chaincore._corpus.cluster import Cluster
from chaincore._corpus.egs import read_egs_or_fsts
from chaincore._corpus.scoring import Job, SequenceScore, Writers, score
from chaincore._corpus.tally import Tally
from chaincore.kaldi._specifier import Source


def score_on_cluster(job: Job, sources: list[Source], writers: Writers, cluster: Cluster) -> Tally:
    job = replace(
        job, model=job.model.for_workers(), num_threads=job.num_threads or cluster.threads_per_job()
    )
    tally = Tally(job.new_scorer())
    task = partial(_score_archive, wants_rows=writers.sequence is not None)
    with closing(cluster.map(task, job, [source.anchored() for source in sources])) as results:
        for part, rows in results:
            tally.merge(part)
            if writers.sequence:
                for row in rows:
                    writers.sequence(row)
    return tally


def _score_archive(job: Job, source: Source, wants_rows: bool) -> tuple[Tally, list[SequenceScore]]:
    rows: list[SequenceScore] = []
    writers = Writers(sequence=rows.append if wants_rows else None)
    return score(job, read_egs_or_fsts([source]), writers), rows
