"""chaincore decode"""

from pathlib import Path
from typing import Any

import click

from chaincore._files import is_standard_output_taken
from chaincore._jobs import GraphsArgument
from chaincore._jobs.decode import DecodeJob, DecoderSource, Destinations
from chaincore.cli._corpus_options import corpus_options
from chaincore.cli._frame_shift import frame_shift_option
from chaincore.cli._graphs_argument import graphs_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _numbers(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[float]:
    try:
        return [float(part) for each in given for part in each.split(",")]
    except ValueError:
        raise click.BadParameter(f"expected numbers such as 1,1.5,2, got {given[-1]!r}") from None


@click.command(short_help="Recognise the words, and measure the word error rate.")
@click.argument("graphs_path", metavar="MODEL")
@click.argument("inputs", metavar="INPUTS...", nargs=-1)
@click.option(
    "--lm",
    type=_FILE,
    help="A word n-gram model in the ARPA format.  [default: any word may follow]",
)
@click.option("--words", type=_FILE, help="A list of the only words that may be said.")
@click.option("--hotwords", type=_FILE, help="Words or phrases to favour, one on a line.")
@click.option(
    "--text",
    type=_FILE,
    help="The references, as lines of 'KEY WORD ...'.  [default: the data folder's]",
)
@click.option(
    "-o", "--output", metavar="FILE", default="-", help="The file for the lines of 'KEY WORD ...'."
)
@click.option(
    "--nbest",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Write the N best sentences, as KEY-1, KEY-2 and so on.",
)
@click.option("--ctm", metavar="FILE", help="Write each word's times and confidence.")
@frame_shift_option
@click.option("--per-sequence", metavar="FILE", help="Write each utterance's score and errors.")
@click.option("--cer", is_flag=True, help="Print the character error rate too.")
@click.option(
    "--acoustic-scale",
    multiple=True,
    callback=_numbers,
    metavar="X[,X...]",
    help="Multiply the outputs by this. Several are compared in a table.",
)
@click.option(
    "--word-penalty",
    multiple=True,
    callback=_numbers,
    metavar="X[,X...]",
    help="Take this off the score for each word. Several are compared in a table.",
)
@click.option("--beam", type=float, help="Drop paths this far behind.")
@click.option("--max-active", type=int, help="Keep at most this many states at a frame.")
@click.option(
    "--save-decoder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the decoder, to give it as MODEL next time. INPUTS may then be left out.",
)
@click.option("--hclg", type=_FILE, help="A Kaldi model's graph, if not the one in its folder.")
@click.option("--model", metavar="DIR", help="The network for audio, if MODEL holds none.")
@graphs_options
@corpus_options
def decode(graphs_path: str, inputs: tuple[str, ...], **options: Any) -> None:
    """Recognise each utterance's words. With references, print the word error rate.

    MODEL is a Hugging Face CTC model's name or folder, or a Kaldi or Vosk model's folder, which
    uses its own HCLG.fst unless it is given other words. For a network of your own, it is a folder
    from make-graphs, a vocab.json or tokens.txt, or a saved decoder.

    INPUTS are audio files, a data folder with wav.scp, or the network's (frames, columns)
    matrices: ark:FILE, scp:FILE, FILE.npz or KEY.npy.

    The search's defaults depend on the model.
    """
    take = options.pop
    if not inputs and not options["save_decoder"]:
        raise click.UsageError("give INPUTS to decode, or --save-decoder")
    graphs = GraphsArgument.take(graphs_path, options)
    source = DecoderSource(graphs, take("lm"), take("words"), take("hclg"), take("model"))
    search = {name: take(name) for name in ("acoustic_scale", "word_penalty")}
    search |= {
        name: [value] for name in ("beam", "max_active") if (value := take(name)) is not None
    }
    names = Destinations(take("output"), take("per_sequence"), take("ctm"))
    rest = {
        name: take(name)
        for name in ("text", "hotwords", "nbest", "cer", "frame_shift", "save_decoder")
    }
    for line in DecodeJob(source, names, search, **rest).run(inputs, options):
        click.echo(line, err=is_standard_output_taken())
