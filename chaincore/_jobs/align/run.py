"""Takes `chaincore align` through a corpus, and tells what failed."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from chaincore._align import Aligner
from chaincore._corpus import Corpus, Failure
from chaincore._files import open_outputs
from chaincore._graphs import parts_of
from chaincore._jobs import (
    GraphsArgument,
    UsageError,
    count_of,
    find_frame_shift,
    is_audio,
    is_prose_file,
    open_corpus,
    open_data,
    read_texts,
    tell,
    tell_failures,
)
from chaincore._jobs.align.destinations import Destinations
from chaincore._jobs.align.job import AlignJob, Settings
from chaincore._lexicon import ColumnFit, WordCount
from chaincore.kaldi import DataFolder


def align_corpus(
    source: GraphsArgument,
    inputs: Sequence[str],
    settings: Settings,
    destinations: Destinations,
    options: dict[str, Any],
) -> None:
    """`options` are those of `open_corpus`."""
    if settings.units and source.lexicon:
        raise UsageError("give either --lexicon or --units, not both")
    audio = {each: open_data(each, options["allow_commands"]) for each in filter(is_audio, inputs)}
    if audio and (text := next(filter(is_prose_file, inputs), None)):
        raise UsageError(f"{text} is not audio; give a transcript with --text")
    texts = read_texts(settings.text, inputs, audio, source.encoding)
    destinations.check(texts)

    graphs = source.open()

    units, speller, _ = parts_of(graphs)
    aligner = Aligner(units, speller, beam=settings.beam, wildcard=settings.wildcard)
    fit = ColumnFit(graphs.pdfs, find_blank=bool(source.vocabulary) and source.blank is None)
    corpus = open_corpus(inputs, model=source.network, **options)
    frame_shift = find_frame_shift(settings.frame_shift, corpus, source.kaldi_model, options)
    job = AlignJob(aligner, fit, texts, settings, frame_shift, destinations.wants_pieces)
    _run(job, corpus, destinations, audio)


def _run(
    job: AlignJob, corpus: Corpus, destinations: Destinations, audio: Mapping[str, DataFolder]
) -> None:
    aligned, failures, words = set(), {}, WordCount()
    outcomes = corpus.map(job, expected=len(job.texts))
    with open_outputs() as outputs, closing(outcomes):
        reports = destinations.open(outputs, audio)
        for key, outcome in outcomes:
            if isinstance(outcome, Failure):
                failures[key] = outcome
                continue
            aligned.add(key)
            words.total += outcome.word_count.total
            words.unknown.update(outcome.word_count.unknown)
            for report in reports:
                report.add(outcome)
        for key in job.texts:
            if key not in aligned:
                failures.setdefault(key, Failure("there are no outputs or audio with this key"))
        words.report((), job.aligner.speller.oov)
        tell_failures(failures, "could not be aligned")
        if not aligned:
            raise ValueError("no utterance could be aligned")
        for report in reports:
            report.finish(failures)
    tell("note", f"aligned {len(aligned)} of {count_of(len(aligned) + len(failures), 'utterance')}")
