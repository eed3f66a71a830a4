"""The group of commands, and the one line that a mistake gets."""

import sys
import warnings
from typing import Any

import click

from chaincore import DeviceError, __version__
from chaincore._files import OverwriteError, guarded
from chaincore._jobs import UsageError, tell
from chaincore.cli._align import align
from chaincore.cli._compute_prob import compute_prob
from chaincore.cli._decode import decode
from chaincore.cli._demo import demo
from chaincore.cli._info import info
from chaincore.cli._make_graphs import make_graphs
from chaincore.cli._plot import plot
from chaincore.cli._selftest import selftest


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        kwargs["standalone_mode"] = False
        with warnings.catch_warnings(), guarded():
            # A command's warnings are part of its report, whatever PYTHONWARNINGS says.
            warnings.filterwarnings("default", category=UserWarning, module="chaincore")
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            try:
                sys.exit(super().main(*args, **kwargs))
            except click.Abort:
                tell("error", "interrupted")
                sys.exit(130)
            except click.ClickException as error:
                tell("error", error.format_message())
                sys.exit(error.exit_code)
            except (UsageError, OverwriteError) as error:
                tell("error", error)
                sys.exit(2)
            except OSError as error:
                tell("error", f"{error.filename}: {error.strerror}" if error.filename else error)
            except MemoryError as error:
                tell("error", f"out of memory. {error}")
            except (ValueError, ImportError, DeviceError) as error:
                tell("error", error)
            sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[align, compute_prob, decode, demo, info, make_graphs, plot, selftest],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="chaincore")
@click.pass_context
def main(context: click.Context) -> None:
    """Kaldi's chain (LF-MMI) objective, without Kaldi."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
