"""chaincore align"""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from chaincore._jobs import GraphsArgument, is_data_folder, open_corpus, tell
from chaincore.cli._corpus_options import corpus_options
from chaincore.cli._graphs_argument import graphs_options
from chaincore.kaldi import ChainModel


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"expected a number above 0, got {value}")
    return value


def _seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0.001 <= value <= 1:
        raise click.BadParameter(f"expected seconds from 0.001 to 1, such as 0.02, got {value:g}")
    return value


@click.command(short_help="Find the times and confidences of a transcript's words.")
@click.argument("graphs_path", metavar="GRAPHS")
@click.argument("inputs", metavar="OUTPUTS...", nargs=-1, required=True)
@click.option(
    "--text",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The transcripts, as lines of 'KEY WORD ...'.  [default: the data folder's]",
)
@click.option(
    "--frame-shift",
    type=float,
    callback=_seconds,
    metavar="SECONDS",
    help="The time between two rows of OUTPUTS.  [default: a Kaldi model's own]",
)
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    default="-",
    help="The file to write, or a folder for TextGrids.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["ctm", "phone-ctm", "json", "textgrid"], case_sensitive=False),
    help="The format of the output.  [default: as its name ends, or else ctm]",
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
def align(
    graphs_path: str,
    inputs: tuple[str, ...],
    text: Path | None,
    frame_shift: float | None,
    wildcard: str | None,
    beam: float | None,
    units: str | None,
    **options: Any,
) -> None:
    """Find when each word of a transcript is said, and how well it fits.

    GRAPHS says what the outputs' columns mean. It is a CTC model's vocab.json or tokens.txt, a
    folder from make-graphs, or a Kaldi or Vosk model's folder.

    OUTPUTS are the network's (frames, columns) matrices: ark:FILE, scp:FILE, FILE.npz or KEY.npy.
    A Kaldi or Vosk model can compute them itself, from a data folder with wav.scp.
    """
    # Imported here, since the other commands must run without the `prepare` extra.
    from chaincore._align import Aligner
    from chaincore.cli._align_destinations import Destinations
    from chaincore.cli._align_job import AlignJob
    from chaincore.cli._align_run import run
    from chaincore.cli._align_text import (
        Transcripts,
        read_texts,
        spell_in_tokens,
        split_into_tokens,
    )

    source = GraphsArgument.take(graphs_path, options)
    destinations = Destinations(*(options.pop(name) for name in Destinations._fields))
    text_files = [text] if text else list(map(_text_of, filter(is_data_folder, inputs)))
    if not text_files:
        raise click.UsageError("give the transcripts with --text")
    if units and source.lexicon:
        raise click.UsageError("give either --lexicon or --units, not both")
    texts = read_texts(text_files, source.encoding)
    destinations.check(texts)

    graphs = source.open()
    speller = graphs._speller
    transcripts: Transcripts = texts
    if units in ("tokens", "ids"):
        transcripts = split_into_tokens(texts, wildcard, ids=units == "ids")
    elif source.vocabulary and not source.lexicon:
        speller, transcripts = spell_in_tokens(speller, texts, wildcard)
    corpus = open_corpus(inputs, model=source.network, **options)
    if source.kaldi_model and not (frame_shift or corpus.frame_shift):
        frame_shift = _assumed_frame_shift(source.kaldi_model, options)
    frame_shift = _frame_shift(frame_shift, corpus.frame_shift)
    aligner = Aligner(graphs._units, speller, beam=beam, wildcard=wildcard)
    run(AlignJob(aligner, transcripts, frame_shift), corpus, destinations)


def _text_of(data_folder: str) -> Path:
    path = Path(data_folder.removeprefix("scp:"))
    return (path if path.is_dir() else path.parent) / "text"


def _assumed_frame_shift(folder: str, options: dict[str, Any]) -> float | None:
    """For stored outputs. It is told, since they may have been computed without subsampling."""
    with suppress(ValueError, OSError, ImportError):  # aligning them needs only a part of the model
        parts = {name: options[name] for name in ("extractor", "mfcc_config")}
        seconds: float = ChainModel.load(folder, **parts).frame_shift
        tell("note", f"taking the model's {seconds:g} s a row; --frame-shift gives another")
        return seconds
    return None


def _frame_shift(given: float | None, of_model: float | None) -> float:
    if given and of_model and not math.isclose(given, of_model):
        raise click.UsageError(f"--frame-shift is {given:g}, but the model's is {of_model:g}")
    if seconds := of_model or given:
        return seconds
    raise click.UsageError(
        "give the seconds between two rows of the outputs with --frame-shift: "
        "0.02 for wav2vec2, and 0.03 for most chain models"
    )
