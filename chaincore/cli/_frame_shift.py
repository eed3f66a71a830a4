"""The option that turns frames into seconds."""

import click


def _seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0.001 <= value <= 1:
        raise click.BadParameter(f"expected seconds from 0.001 to 1, such as 0.02, got {value:g}")
    return value


frame_shift_option = click.option(
    "--frame-shift",
    type=float,
    callback=_seconds,
    metavar="SECONDS",
    help="The time between two rows of stored outputs.  [default: a Kaldi model's own]",
)
