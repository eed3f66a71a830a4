"""chaincore plot"""

from pathlib import Path

import click

from chaincore._files import atomic_write, is_standard_output_taken
from chaincore._jobs.curves import draw, read_curves


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(True, file_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="compute_prob.png",
    help="The picture to write: .png, .pdf or .svg.",
)
def plot(directory: Path, output: Path) -> None:
    """Draw the train and valid curves of an experiment.

    DIR, or DIR/log, holds compute_prob_train.N.log and compute_prob_valid.N.log, or from the
    chain2 scripts diagnostic_train.N.log and diagnostic_heldout.N.log.
    """
    figure = draw(read_curves(directory))
    with atomic_write(output) as file:
        figure.savefig(file, format=output.suffix[1:] or "png", dpi=150)
    click.echo(f"Wrote {click.format_filename(output)}", err=is_standard_output_taken())
