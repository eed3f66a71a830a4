"""chaincore decode"""

from pathlib import Path
from typing import Any

import click

from chaincore._files import check_replaceable, is_standard_output_taken, open_outputs
from chaincore._jobs import GraphsArgument, find_model, is_data_folder, open_corpus
from chaincore.cli._corpus_options import corpus_options
from chaincore.cli._graphs_argument import graphs_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(short_help="Recognise the words, and measure the word error rate.")
@click.argument("graphs_path", metavar="GRAPHS")
@click.argument("inputs", metavar="OUTPUTS...", nargs=-1)
@click.option(
    "--lm",
    type=_FILE,
    help="A word n-gram model in the ARPA format.  [default: any word may follow]",
)
@click.option(
    "--text",
    type=_FILE,
    help="The references, as lines of 'KEY WORD ...'.  [default: the data folder's]",
)
@click.option(
    "-o", "--output", metavar="FILE", default="-", help="The file for the lines of 'KEY WORD ...'."
)
@click.option("--per-sequence", metavar="FILE", help="Write each utterance's score and errors.")
@click.option("--beam", type=float, help="Drop paths this far behind.  [default: 15]")
@click.option(
    "--max-active", type=int, help="Keep at most this many states at a frame.  [default: 7000]"
)
@click.option("--acoustic-scale", type=float, help="Multiply the outputs by this.  [default: 1]")
@click.option(
    "--save-decoder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the decoder, to give it as GRAPHS next time. OUTPUTS may then be left out.",
)
@click.option("--hclg", type=_FILE, help="A Kaldi model's graph, if not the one in its folder.")
@click.option("--model", metavar="DIR", help="The Kaldi model for audio, if GRAPHS is not one.")
@graphs_options
@corpus_options
def decode(
    graphs_path: str,
    inputs: tuple[str, ...],
    lm: Path | None,
    text: Path | None,
    output: str,
    per_sequence: str | None,
    save_decoder: Path | None,
    hclg: Path | None,
    model: str | None,
    **options: Any,
) -> None:
    """Recognise each utterance's words. With references, print the word error rate.

    GRAPHS says what the outputs' columns mean. It is a folder from make-graphs, a CTC model's
    vocab.json or tokens.txt, a saved decoder, or a Kaldi or Vosk model's folder. Such a model
    uses its own HCLG.fst unless there is a --lexicon.

    OUTPUTS are the network's (frames, columns) matrices: ark:FILE, scp:FILE, FILE.npz or KEY.npy.
    A Kaldi or Vosk model can compute them itself, from a data folder with wav.scp.
    """
    # Imported here, since the other commands must run without the `decode` extra.
    from chaincore.decode import _folder  # isort: skip (it names the extra that is missing)
    from chaincore.cli._align_text import read_texts
    from chaincore.cli._decode_report import Report
    from chaincore.cli._decode_run import decode_corpus
    from chaincore.cli._decode_source import DecoderSource
    from chaincore.decode._search import SearchOptions

    if not inputs and not save_decoder:
        raise click.UsageError("give OUTPUTS to decode, or --save-decoder")
    source = DecoderSource(GraphsArgument.take(graphs_path, options), lm, hclg)
    search = {name: options.pop(name) for name in ("beam", "max_active", "acoustic_scale")}
    search = {name: value for name, value in search.items() if value is not None}
    SearchOptions(**search)  # refuses bad values before the graph is built
    if save_decoder:
        check_replaceable(save_decoder, _folder.FILES, description=_folder.DESCRIPTION)
    text_files = [text] if text else _texts_of_data_folders(inputs)
    references = read_texts(text_files, source.graphs.encoding)
    model = str(find_model(model)) if model else source.network
    if model is None and any(map(is_data_folder, inputs)):
        raise click.UsageError(
            f"{graphs_path} holds no network to run on a data folder's audio: name a Kaldi or "
            "Vosk model with --model, or give your own network's outputs"
        )
    corpus = open_corpus(inputs, model=model, **options)

    with open_outputs() as outputs:
        report = Report(outputs, output, per_sequence, references) if inputs else None
        decoder = source.open()
        for name, value in search.items():
            setattr(decoder, name, value)
        if save_decoder:
            decoder.save(save_decoder)
        if report is None:
            return
        summary = decode_corpus(decoder, corpus, report)
    for line in summary:
        click.echo(line, err=is_standard_output_taken())


def _texts_of_data_folders(inputs: tuple[str, ...]) -> list[Path]:
    paths = (Path(name.removeprefix("scp:")) for name in filter(is_data_folder, inputs))
    texts = (path / "text" if path.is_dir() else path.with_name("text") for path in paths)
    return list(filter(Path.exists, texts))
