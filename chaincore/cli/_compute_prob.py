"""chaincore compute-prob"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from chaincore import ChainOptions
from chaincore._files import is_standard_output_taken
from chaincore._jobs import is_data_folder
from chaincore._jobs.score import FORMATS, Arguments, Details, Inputs, format_totals, score_corpus
from chaincore._objective import Boundary
from chaincore.cli._corpus_options import Command, corpus_options
from chaincore.cli._kaldi_options import KaldiCommand

_FOR_EGS = ("xent_outputs", "output_name", "boundary")
_FOR_AUDIO = (
    *("lexicon", "silence", "oov", "encoding", "lexicon_encoding"),
    *("estimate_lm", "extractor", "mfcc_config"),
)


def _chain_option(field: str, help: str) -> Callable[[Command], Command]:
    default = getattr(ChainOptions, field)
    return click.option(
        f"--{field.replace('_', '-')}",
        default=default,
        type=bool if default is None else type(default),
        is_flag=False,
        help=help,
    )


@click.command("compute-prob", cls=KaldiCommand, short_help="Print the log-probability per frame.")
@click.argument("model")
@click.argument("den_fst")
@click.argument("egs", nargs=-1)
@_chain_option("l2_regularize", "Weight of the L2 penalty on the outputs.")
@_chain_option("leaky_hmm_coefficient", "The denominator's leak.")
@_chain_option("out_of_range_regularize", "Weight of the penalty on outputs outside [-30, 30].")
@_chain_option("clamp_outputs", "Clamp to [-30, 30], with a penalty.  [default: unless CTC]")
@_chain_option("xent_regularize", "If not 0, score cross-entropy too.")
@click.option("--xent-outputs", metavar="TABLE", help="The outputs of the cross-entropy branch.")
@click.option("--output-name", metavar="NAME", help="Score only this one of the egs' outputs.")
@click.option(
    "--boundary",
    type=click.Choice(get_args(Boundary)),
    default="chunk",
    help="Whether DEN_FST is entered anywhere, as for Kaldi's egs, or at its start.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(FORMATS),
    default="text",
    help="The format of the totals.",
)
@click.option("--per-sequence", metavar="FILE", help="Write a row for each sequence.")
@click.option("--write-derivs", metavar="WSPECIFIER", help="Write the objective's derivatives.")
@click.option("--write-den-posteriors", metavar="WSPECIFIER", help="Write pdf posteriors.")
@click.option(
    "--device", default="cpu", help="Where the objective is computed: cpu, cuda or cuda:N."
)
@click.option(
    "--lexicon",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The lexicon for a data folder's text: lines of 'WORD PHONE ...'.",
)
@click.option(
    "--silence",
    metavar="PHONE",
    help="A phone that may come between words.  [default: the model's]",
)
@click.option(
    "--oov", metavar="WORD", help="The word that stands in for those that the lexicon lacks."
)
@click.option(
    "--encoding", metavar="NAME", default="utf-8", help="The encoding of the text and the lexicon."
)
@click.option("--lexicon-encoding", metavar="NAME", help="The lexicon's encoding, if it differs.")
@click.option(
    "--estimate-lm", is_flag=True, help="Make the denominator from the data folders' transcripts."
)
@corpus_options
def compute_prob(
    model: str,
    den_fst: str,
    egs: tuple[str, ...],
    style: str,
    allow_commands: bool,
    device: str,
    num_threads: int | None,
    jobs: int,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Print the log-probability per frame, as nnet3-chain-compute-prob does.

    MODEL is an nnet3 model (final.mdl, its folder, a raw one, or 'COMMAND |'), or a table of
    network outputs under the egs' keys: ark:FILE, scp:FILE or FILE.npz.
    DEN_FST is a file, or a folder with LANG.den.fst for each language of chain2 egs.
    EGS is one or more tables of chain egs, or of numerator FSTs; ark:'cegs.*.ark' names many.

    To score audio, give a Kaldi or Vosk model's folder, and data folders with wav.scp and text:

    \b
        chaincore compute-prob --lexicon=FILE MODEL DATA...

    Kaldi's other options, and --config=FILE, are accepted where they cannot change the result.
    """
    details = Details(*map(options.pop, Details._fields))
    opts = ChainOptions(**{n: v for n, v in options.items() if n not in _FOR_EGS + _FOR_AUDIO})
    arguments = Arguments(
        model, opts.xent_regularize != 0, allow_commands, num_threads, jobs, scheduler
    )
    tally = score_corpus(arguments, _open(arguments, den_fst, egs, options), opts, device, details)
    click.echo(format_totals(tally, style), err=is_standard_output_taken())


def _open(
    arguments: Arguments, den_fst: str, egs: tuple[str, ...], options: dict[str, Any]
) -> Inputs:
    """Data folders may stand in place of EGS, or of both DEN_FST and EGS."""
    if not (egs or is_data_folder(den_fst)):
        raise click.UsageError(f"EGS is missing, and {den_fst} is no data folder")
    if not any(map(is_data_folder, egs or [den_fst])):
        _refuse(_FOR_AUDIO, "a data folder")
        return arguments.open_egs(den_fst, egs, **{name: options[name] for name in _FOR_EGS})
    _refuse(_FOR_EGS, "egs")
    chosen = {name: options[name] for name in _FOR_AUDIO}
    if is_data_folder(den_fst):
        return arguments.open_audio(None, (den_fst, *egs), **chosen)
    return arguments.open_audio(den_fst, egs, **chosen)


def _refuse(names: tuple[str, ...], purpose: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} is only for {purpose}")
