"""chaincore make-graphs"""

from pathlib import Path
from typing import Any

import click

from chaincore._jobs import printable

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
def make_graphs(
    text: Path,
    folder: Path,
    units: str | None,
    encoding: str,
    lexicon_encoding: str | None,
    **options: Any,
) -> None:
    """Make the graphs for training from transcripts.

    TEXT has lines of 'UTTERANCE-ID WORD ...'. FOLDER gets den.fst, the table of pdfs, and what
    chaincore.prepare.GraphCompiler.load needs to build numerators. `chaincore align` and
    `chaincore decode` take it too.
    """
    # Imported here, since the other commands must run without the `prepare` extra.
    from chaincore.prepare import GraphCompiler, read_lexicon, read_transcripts
    from chaincore.prepare._folder import check_graphs_replaceable

    if units and options["lexicon"]:
        raise click.UsageError("give either --lexicon or --units, not both")
    check_graphs_replaceable(folder)
    transcripts: dict[str, Any] = read_transcripts(text, encoding=encoding)
    if options["lexicon"]:
        options["lexicon"] = read_lexicon(options["lexicon"], encoding=lexicon_encoding or encoding)
    if units == "tokens":
        transcripts = {key: line.split() for key, line in transcripts.items()}
    elif units == "ids":
        transcripts = {
            key: [_id(field, f"utterance {key!r}") for field in line.split()]
            for key, line in transcripts.items()
        }
        if options["silence"]:
            options["silence"] = _id(options["silence"], "--silence")
    graphs = GraphCompiler.estimate(transcripts, **options)
    graphs.save(folder)
    den = graphs.denominator_fst
    click.echo(
        printable(
            f"{folder}: {len(graphs.phones)} phones, {graphs.num_pdfs} pdfs; "
            f"den.fst has {den.num_states} states and {den.num_arcs} arcs"
        )
    )


def _id(field: str, place: str) -> int:
    if not field.isdecimal():
        raise ValueError(f"{place}: expected an integer id, got {field!r}")
    return int(field)
