"""Takes compute-prob through its inputs, and writes the details that were asked for."""

from typing import NamedTuple

from chaincore import ChainOptions, build_info
from chaincore._files import open_outputs
from chaincore._jobs import UsageError
from chaincore._jobs.score.batches import TILE
from chaincore._jobs.score.inputs import Arguments, Inputs
from chaincore._jobs.score.parallel import score_in_parallel
from chaincore._jobs.score.per_sequence import add_per_sequence
from chaincore._jobs.score.scoring import Job, Writers, score
from chaincore._jobs.score.summary import explain_no_frames, tell_problems
from chaincore._jobs.score.tally import Tally
from chaincore._tables import Destination, add_table, encode_matrix


class Details(NamedTuple):
    """Where the details go: a file of rows, and two wspecifiers."""

    per_sequence: str | None
    write_derivs: str | None
    write_den_posteriors: str | None


def score_corpus(
    arguments: Arguments, inputs: Inputs, opts: ChainOptions, device: str, details: Details
) -> Tally:
    rows, *wspecifiers = details
    tables = [Destination.parse(wspecifier) if wspecifier else None for wspecifier in wspecifiers]
    if inputs.is_parallel and any(tables):
        raise UsageError("--jobs and --scheduler cannot write tables of matrices")
    threads = arguments.num_threads
    batch_size = TILE * max(4, threads or build_info()["num_threads"])
    job = Job(inputs.reader, opts, inputs.denominators, batch_size, threads, device)
    with open_outputs() as outputs:
        writers = Writers(
            add_per_sequence(outputs, rows) if rows else None,
            *(add_table(outputs, table, encode_matrix) if table else None for table in tables),
        )
        if inputs.is_parallel:
            tally = score_in_parallel(
                job, inputs.parts, writers, arguments.jobs, arguments.scheduler
            )
        else:
            tally = score(job, inputs.parts, writers)
        if not any(totals.tot_weight for totals in tally.scorer.totals.values()):
            raise ValueError(explain_no_frames(tally, inputs.output_name))
    tell_problems(tally)
    return tally
