"""Takes `chaincore align` through a corpus, and tells what failed."""

from contextlib import closing

import click

from chaincore._corpus import Corpus, Failure
from chaincore._files import open_outputs
from chaincore._jobs import count_of, tell, tell_failures
from chaincore._lexicon import WordCount
from chaincore.cli._align_destinations import Destinations
from chaincore.cli._align_job import AlignJob


def run(job: AlignJob, corpus: Corpus, destinations: Destinations) -> None:
    aligned, failures, words = set(), {}, WordCount()
    outcomes = corpus.map(job, expected=len(job.transcripts))
    with open_outputs() as outputs, closing(outcomes):
        reports = destinations.open(outputs)
        for key, outcome in outcomes:
            if isinstance(outcome, Failure):
                failures[key] = outcome
                continue
            aligned.add(key)
            words.total += outcome.word_count.total
            words.unknown.update(outcome.word_count.unknown)
            for report in reports:
                report.add(outcome)
        for key in job.transcripts:
            if key not in aligned:
                failures.setdefault(key, Failure("there are no outputs or audio with this key"))
        words.report(job.aligner.speller.lexicon or (), job.aligner.speller.oov)
        tell_failures(failures, "could not be aligned")
        if not aligned:
            raise click.ClickException("no utterance could be aligned")
        for report in reports:
            report.finish(failures)
    tell("note", f"aligned {len(aligned)} of {count_of(len(aligned) + len(failures), 'utterance')}")
