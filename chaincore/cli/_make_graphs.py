"""chaincore make-graphs"""

from pathlib import Path
from typing import Any

import click

from chaincore._jobs import printable
from chaincore._jobs.make_graphs import write_graphs

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("make-graphs")
@click.argument("text", type=_FILE)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--lexicon", type=_FILE, help="A lexicon, with lines of 'WORD [PROBABILITY] PHONE ...'."
)
@click.option(
    "--encoding", metavar="NAME", default="utf-8", help="The text encoding of TEXT and the lexicon."
)
@click.option(
    "--lexicon-encoding", metavar="NAME", help="The text encoding of the lexicon, if it differs."
)
@click.option(
    "--units",
    type=click.Choice(["characters", "tokens", "ids"]),
    help="With no lexicon, the phones are TEXT's characters (the default), or its fields, "
    "as tokens or as integer ids.",
)
@click.option(
    "--silence", metavar="PHONE", help="A phone that may come before, between and after words."
)
@click.option(
    "--oov", metavar="WORD", help="A word of the lexicon that stands in for those that it lacks."
)
@click.option(
    "--topology",
    type=click.Choice(["chain", "ctc"]),
    default="chain",
    help="Chain has a pdf to enter a phone and one to stay in it. "
    "CTC has one pdf for each phone, and a blank.",
)
@click.option(
    "--context",
    type=click.Choice(["biphone", "monophone"]),
    default="biphone",
    help="Whether a phone's pdfs depend on the phone before it. In CTC they never do.",
)
@click.option(
    "--min-biphone-count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Pairs of phones that are seen less often, or never, share their phone's pdfs. "
    "By default each pair that is seen has its own.",
)
@click.option(
    "--blank",
    type=click.IntRange(min=0),
    default=0,
    metavar="COLUMN",
    help="The column of CTC's blank.",
)
@click.option(
    "--order", type=click.IntRange(min=1), default=4, help="The n of the n-gram phone LM."
)
@click.option(
    "--no-prune-order",
    type=click.IntRange(min=2),
    default=3,
    help="The LM keeps all the states of this order.",
)
@click.option(
    "--num-extra-lm-states",
    type=click.IntRange(min=0),
    default=1000,
    help="The LM has this many states besides those that --no-prune-order keeps.",
)
@click.option(
    "--smoothing",
    type=click.FloatRange(min=0),
    default=0.0,
    help="A count added to each LM state, so that new transcripts have a path.",
)
@click.option(
    "--max-ngrams",
    type=click.IntRange(min=0),
    metavar="N",
    help="With --order 2, make a back-off bigram that keeps at most this many pairs, and in which "
    "every transcript has a path. It suits thousands of tokens.",
)
def make_graphs(text: Path, folder: Path, **options: Any) -> None:
    """Make the graphs for training from transcripts.

    TEXT has lines of 'UTTERANCE-ID WORD ...'. FOLDER gets den.fst, the table of pdfs, and what
    chaincore.prepare.GraphCompiler.load needs to build numerators. `chaincore align` and
    `chaincore decode` take it too.
    """
    click.echo(printable(write_graphs(text, folder, **options)))
