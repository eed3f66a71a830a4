"""What the commands that read a corpus share: their options, and the report of what failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click

from chaincore._corpus.cluster import Cluster
from chaincore._corpus.corpus import Corpus, Failure
from chaincore._corpus.patterns import expand_pattern
from chaincore._corpus.utterances import OutputFile, Part
from chaincore.cli._console import count_of, tell
from chaincore.cli._overwrites import OverwriteGuard
from chaincore.kaldi._specifier import has_table_prefix

Command = Callable[..., None]

_OPTIONS = (
    click.option("--allow-commands", is_flag=True, help="Run the commands found in scp files."),
    click.option(
        "--num-threads", type=click.IntRange(1, 4096), help="For each job.  [default: all cores]"
    ),
    click.option(
        "--jobs", type=click.IntRange(min=1), default=1, help="Tables to take at once, on Dask."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
_MOST_NAMES = 100


def corpus_options(command: Command) -> Command:
    """Adds `allow_commands`, `num_threads`, `jobs` and `scheduler`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_corpus(
    arguments: Iterable[str],
    guard: OverwriteGuard,
    *,
    model: str | None,
    allow_commands: bool,
    num_threads: int | None,
    jobs: int,
    scheduler: str | None,
) -> Corpus:
    """`arguments` name tables of outputs, or data folders for the folder `model` to run on."""
    parts: list[Part] = []
    from_standard_input = 0
    for argument in arguments:
        is_numpy = argument.endswith((".npz", ".npy")) and not has_table_prefix(argument)
        for source in expand_pattern(argument, allow_commands):
            watched = guard.watch(source)
            parts.append(OutputFile(Path(source.rxfilename) if is_numpy else watched))
            from_standard_input += source.rxfilename == "-"
    cluster = Cluster.if_wanted(jobs, scheduler, len(parts))
    if from_standard_input > 1:
        raise click.UsageError("only one argument can be read from standard input")
    if from_standard_input and cluster:
        raise click.UsageError("--jobs and --scheduler cannot read standard input")
    return Corpus(parts, num_threads, cluster)


def tell_failures(failures: Mapping[str, Failure], problem: str) -> None:
    """One warning for each cause. `problem` is such as "could not be aligned"."""
    by_cause = defaultdict(list)
    for key, failure in failures.items():
        by_cause[failure.cause].append(key)
    for cause, keys in by_cause.items():
        names = ", ".join(keys[:_MOST_NAMES]) + (", ..." if len(keys) > _MOST_NAMES else "")
        tell("warning", f"{count_of(len(keys), 'utterance')} {problem} ({names}): {cause}")
