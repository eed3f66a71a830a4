"""The options that go with the argument GRAPHS."""

from pathlib import Path

import click

from chaincore.cli._corpus_options import Command

_OPTIONS = (
    click.option(
        "--lexicon",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A file of 'WORD PHONE ...' lines, in place of any lexicon that GRAPHS has.",
    ),
    click.option(
        "--silence", metavar="PHONE", help="A phone that may come before, between and after words."
    ),
    click.option(
        "--oov", metavar="WORD", help="A word that stands in for those that the lexicon lacks."
    ),
    click.option(
        "--blank",
        metavar="TOKEN",
        help="A vocabulary's blank, or its column.  [default: found by its name]",
    ),
    click.option(
        "--word-boundary",
        metavar="TOKEN",
        help="A vocabulary's token between words.  [default: | or the space]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        help="The encoding of the text and the lexicon.",
    ),
    click.option(
        "--lexicon-encoding", metavar="NAME", help="The encoding of the lexicon, if it differs."
    ),
)


def graphs_options(command: Command) -> Command:
    """Adds the options that are fields of `GraphsArgument`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
