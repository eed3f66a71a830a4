"""The options of the commands that read a corpus."""

from collections.abc import Callable

import click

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
        help="The tables, or parts of a data folder, to take at once.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)


def corpus_options(command: Command) -> Command:
    """Adds the options that `open_corpus` takes, all but `model`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
