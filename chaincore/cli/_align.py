"""chaincore align"""

import math
from pathlib import Path
from typing import Any

import click

from chaincore._jobs import GraphsArgument
from chaincore._jobs.align import FORMATS, Destinations, Settings, align_corpus
from chaincore.cli._corpus_options import corpus_options
from chaincore.cli._frame_shift import frame_shift_option
from chaincore.cli._graphs_argument import graphs_options


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"expected a number above 0, got {value}")
    return value


def _share(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise click.BadParameter(f"expected a number from 0 to 1, got {value}")
    return value


@click.command(short_help="Find the times and confidences of a transcript's words.")
@click.argument("model", metavar="MODEL")
@click.argument("inputs", metavar="INPUTS...", nargs=-1, required=True)
@click.option(
    "--text",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="One recording's prose, or lines of 'KEY WORD ...'.  "
    "[default: a data folder's text, or the .txt or .lab beside an audio file]",
)
@frame_shift_option
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    default="-",
    help="The file to write, or a folder for TextGrids or data.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="The format of the output; data is a Kaldi data folder of pieces for training.  "
    "[default: as its name ends, or else ctm]",
)
@click.option(
    "--max-seconds",
    type=float,
    default=15.0,
    callback=_positive,
    help="The longest piece of --format data.",
)
@click.option(
    "--min-confidence",
    type=float,
    callback=_share,
    help="No piece holds a word below this.  [default: chosen to suit the model]",
)
@click.option("--per-sequence", metavar="FILE", help="Write a row of figures for each utterance.")
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw one utterance: .png, .pdf or .svg.",
)
@click.option(
    "--picture-of", metavar="KEY", help="The utterance to draw.  [default: the least confident]"
)
@click.option(
    "--wildcard", metavar="WORD", help="A word that stands for speech that was not transcribed."
)
@click.option(
    "--beam",
    type=float,
    callback=_positive,
    help="Drop the paths that fall this far behind the best.  [default: exact]",
)
@click.option(
    "--units",
    type=click.Choice(["characters", "tokens", "ids"]),
    help="With no lexicon, whether the text has words to spell (the default), tokens, or ids.",
)
@graphs_options
@corpus_options
def align(model: str, inputs: tuple[str, ...], **options: Any) -> None:
    """Find when each word of a transcript is said, and how well it fits.

    MODEL is a Hugging Face CTC model's name or folder, or a Kaldi or Vosk model's folder. INPUTS
    are audio files, or data folders with wav.scp.

    INPUTS may instead be a network's (frames, columns) outputs: ark:FILE, scp:FILE, FILE.npz or
    KEY.npy. MODEL then need only say what the columns mean, as do a CTC model's vocabulary and a
    folder from make-graphs.
    """
    source = GraphsArgument.take(model, options)
    settings = Settings(*map(options.pop, Settings._fields))
    destinations = Destinations(*map(options.pop, Destinations._fields))
    align_corpus(source, inputs, settings, destinations, options)
