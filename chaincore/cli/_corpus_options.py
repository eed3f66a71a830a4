"""What the commands that read a corpus share: their options, and the report of what failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click

from chaincore._corpus import Cluster, Corpus, Failure, OutputFile, Part, Recordings, expand_pattern
from chaincore._extras import import_extra
from chaincore._files import Name, is_command, split_offset
from chaincore._tables import has_table_prefix
from chaincore.cli._console import count_of, tell
from chaincore.cli._overwrites import OverwriteGuard
from chaincore.kaldi import ChainModel, DataFolder

Command = Callable[..., None]

_OPTIONS = (
    click.option(
        "--extractor", metavar="DIR", help="The i-vector extractor, if it is not with the model."
    ),
    click.option(
        "--mfcc-config", metavar="FILE", help="The features' config, if it is not with the model."
    ),
    click.option("--allow-commands", is_flag=True, help="Run the commands found in scp files."),
    click.option(
        "--num-threads",
        type=click.IntRange(1, 4096),
        help="The threads of each job.  [default: all cores]",
    ),
    click.option(
        "--jobs",
        type=click.IntRange(min=1),
        default=1,
        help="The tables, or parts of a data folder, to take at once on Dask.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
_MOST_NAMES = 100


def corpus_options(command: Command) -> Command:
    """Adds the options that `open_corpus` takes, all but `model`."""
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
    extractor: str | None = None,
    mfcc_config: str | None = None,
) -> Corpus:
    """`arguments` name tables of outputs, or data folders for the folder `model` to run on."""
    parts: list[Part] = []
    from_standard_input = 0
    chain_model = None
    for argument in arguments:
        if is_data_folder(argument):
            data = open_data(argument, guard, allow_commands)
            chain_model = chain_model or open_chain_model(model, guard, extractor, mfcc_config)
            parts += Recordings(chain_model, data).parts(jobs)
            continue
        is_numpy = argument.endswith((".npz", ".npy")) and not has_table_prefix(argument)
        for source in expand_pattern(argument, allow_commands):
            _check_exists(source.rxfilename)
            watched = guard.watch(source)
            parts.append(OutputFile(Path(source.rxfilename) if is_numpy else watched))
            from_standard_input += source.rxfilename == "-"
    cluster = Cluster.if_wanted(jobs, scheduler, len(parts))
    if from_standard_input > 1:
        raise click.UsageError("only one argument can be read from standard input")
    if from_standard_input and cluster:
        raise click.UsageError("--jobs and --scheduler cannot read standard input")
    return Corpus(parts, num_threads, cluster, chain_model.frame_shift if chain_model else None)


def _check_exists(rxfilename: Name) -> None:
    """A misspelled table must not end the run only after all the earlier ones are done."""
    if rxfilename != "-" and not is_command(rxfilename):
        Path(split_offset(rxfilename)[0]).stat()


def is_data_folder(argument: str) -> bool:
    """A folder, or its wav.scp, with or without `scp:`."""
    return Path(argument).is_dir() or Path(argument.removeprefix("scp:")).name == "wav.scp"


def open_data(
    argument: str, guard: OverwriteGuard, allow_commands: bool, encoding: str = "utf-8"
) -> DataFolder:
    data = DataFolder(
        argument.removeprefix("scp:"), allow_commands=allow_commands, encoding=encoding
    )
    if not data:
        raise click.ClickException(f"{argument} has no utterances")
    for file in data._inputs():
        guard.check(file)
    return data


def open_chain_model(
    folder: str | None, guard: OverwriteGuard, extractor: str | None, mfcc_config: str | None
) -> ChainModel:
    if folder is None:
        raise click.UsageError("only a Kaldi or Vosk model can be run on a data folder's audio")
    for module in "soundfile", "kaldi_native_fbank", "soxr":
        import_extra(module, extra="audio")  # once here, and not in every worker
    model = ChainModel.load(folder, extractor=extractor, mfcc_config=mfcc_config)
    for file in model._inputs():
        guard.check(file)
    return model


def tell_failures(failures: Mapping[str, Failure], problem: str) -> None:
    """One warning for each cause. `problem` is such as "could not be aligned"."""
    by_cause = defaultdict(list)
    for key, failure in failures.items():
        by_cause[failure.cause].append(key)
    for cause, keys in by_cause.items():
        names = ", ".join(keys[:_MOST_NAMES]) + (", ..." if len(keys) > _MOST_NAMES else "")
        tell("warning", f"{count_of(len(keys), 'utterance')} {problem} ({names}): {cause}")
