"""chaincore compute-prob"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, get_args

import click
from tqdm import tqdm

from chaincore import ChainOptions, DenominatorGraph, FormatError, Fst, build_info
from chaincore._atomic import open_outputs
from chaincore._corpus.batches import TILE
from chaincore._corpus.cluster import Cluster
from chaincore._corpus.cluster_scoring import score_on_cluster
from chaincore._corpus.egs import read_egs_or_fsts
from chaincore._corpus.model import Model
from chaincore._corpus.nnet_model import NnetModel
from chaincore._corpus.output_tables import OutputTables, is_output_table
from chaincore._corpus.patterns import expand_pattern
from chaincore._corpus.scoring import Job, Writers, score
from chaincore._denominator_graph import Boundary
from chaincore.cli._console import tell
from chaincore.cli._corpus_options import Command, corpus_options
from chaincore.cli._kaldi_options import KaldiCommand, config_files
from chaincore.cli._overwrites import OverwriteGuard
from chaincore.cli._per_sequence import add_per_sequence
from chaincore.cli._summary import FORMATS, explain_no_frames, format_totals, tell_problems
from chaincore.kaldi._input import is_command, open_file
from chaincore.kaldi._matrices import encode_matrix
from chaincore.kaldi._nnet import read_graph
from chaincore.kaldi._specifier import Destination, Source
from chaincore.kaldi._table_writer import add_table


def _chain_option(field: str, help: str) -> Callable[[Command], Command]:
    default = getattr(ChainOptions, field)
    return click.option(
        f"--{field.replace('_', '-')}",
        default=default,
        type=type(default),
        is_flag=False,
        help=help,
    )


@click.command("compute-prob", cls=KaldiCommand, short_help="Print the log-probability per frame.")
@click.argument("model")
@click.argument("den_fst")
@click.argument("egs", nargs=-1, required=True)
@_chain_option("l2_regularize", "Weight of the L2 penalty on the outputs.")
@_chain_option("leaky_hmm_coefficient", "The denominator's leak.")
@_chain_option("out_of_range_regularize", "Penalty outside [-30, 30].")
@_chain_option("clamp_outputs", "If false, there is no clamp to [-30, 30] and no such penalty.")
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
    "--format", "style", type=click.Choice(FORMATS), default="text", help="Of the totals."
)
@click.option("--per-sequence", metavar="FILE", help="Write a row for each sequence.")
@click.option("--write-derivs", metavar="WSPECIFIER", help="Write the objective's derivatives.")
@click.option("--write-den-posteriors", metavar="WSPECIFIER", help="Write pdf posteriors.")
@click.option(
    "--device", default="cpu", help="Where the objective is computed: cpu, cuda or cuda:N."
)
@corpus_options
def compute_prob(
    model: str,
    den_fst: str,
    egs: tuple[str, ...],
    xent_outputs: str | None,
    output_name: str | None,
    boundary: Boundary,
    style: str,
    per_sequence: str | None,
    write_derivs: str | None,
    write_den_posteriors: str | None,
    allow_commands: bool,
    device: str,
    num_threads: int | None,
    jobs: int,
    scheduler: str | None,
    **objective: Any,
) -> None:
    """Print the log-probability per frame, as nnet3-chain-compute-prob does.

    MODEL is an nnet3 model (final.mdl, a raw one, or 'COMMAND |'), or a table of network outputs
    under the egs' keys: ark:FILE, scp:FILE or FILE.npz.
    EGS is one or more tables of chain egs, or of numerator FSTs; ark:'cegs.*.ark' names many.

    Kaldi's other options, and --config=FILE, are accepted where they cannot change the result.
    """
    wspecifiers = write_derivs, write_den_posteriors
    tables = [Destination.parse(wspecifier) if wspecifier else None for wspecifier in wspecifiers]
    targets = [name for table in tables if table for name in table.wxfilenames]
    guard = OverwriteGuard([per_sequence, *targets] if per_sequence else targets)

    sources = [guard.watch(each) for name in egs for each in expand_pattern(name, allow_commands)]
    inputs = [Source.parse(name).rxfilename for name in (model, den_fst, xent_outputs) if name]
    for file in (*inputs, *config_files()):
        guard.check(file)
    if [*inputs, *(source.rxfilename for source in sources)].count("-") > 1:
        raise click.UsageError("only one argument can be read from standard input")
    cluster = Cluster.if_wanted(jobs, scheduler, len(sources))
    if cluster and (targets or any(source.rxfilename == "-" for source in sources)):
        raise click.UsageError(
            "--jobs and --scheduler can neither read standard input nor write tables of matrices"
        )

    opts = ChainOptions(**objective)
    job = Job(
        model=_open_model(
            model,
            xent_outputs=xent_outputs,
            wants_xent=opts.xent_regularize != 0,
            open_source=lambda name: guard.watch(Source.parse(name, allow_commands=allow_commands)),
            num_threads=num_threads,
        ),
        opts=opts,
        den=_read_denominator(den_fst, boundary),
        output_name=output_name,
        batch_size=TILE * max(4, num_threads or build_info()["num_threads"]),
        num_threads=num_threads,
        device=device,
    )
    with ExitStack() as stack:
        outputs = stack.enter_context(open_outputs())
        writers = Writers(
            add_per_sequence(outputs, per_sequence) if per_sequence else None,
            *(add_table(outputs, table, encode_matrix) if table else None for table in tables),
        )
        if cluster:
            tally = score_on_cluster(job, sources, writers, cluster)
        else:
            examples = stack.enter_context(closing(read_egs_or_fsts(sources)))
            with tqdm(examples, unit=" egs", disable=None, leave=False) as progress:
                tally = score(job, progress, writers)
        if not any(totals.tot_weight for totals in tally.scorer.totals.values()):
            raise click.ClickException(explain_no_frames(tally, output_name))
    tell_problems(tally)
    click.echo(format_totals(tally, style), err=guard.takes_standard_output)


def _open_model(
    model: str,
    *,
    xent_outputs: str | None,
    wants_xent: bool,
    open_source: Callable[[str], Source],
    num_threads: int | None,
) -> Model:
    """`wants_xent` tells whether --xent-regularize is set. `open_source` parses an rspecifier."""
    if is_output_table(model):
        if wants_xent and xent_outputs is None:
            tell("warning", "cross-entropy is not scored: --xent-regularize needs --xent-outputs")
        return OutputTables.open(model, xent_outputs, open_source)
    if xent_outputs is not None:
        raise click.UsageError("--xent-outputs goes with a table of outputs, not with a model")
    return NnetModel(read_graph(model), wants_xent, num_threads)


def _read_denominator(rxfilename: str, boundary: Boundary) -> DenominatorGraph:
    if rxfilename != "-" and not is_command(rxfilename):
        return DenominatorGraph(rxfilename, boundary=boundary)
    try:
        with open_file(rxfilename) as file:
            return DenominatorGraph(Fst.read(file.read()), boundary=boundary)
    except FormatError as error:
        raise FormatError(f"DEN_FST: {error}") from None
