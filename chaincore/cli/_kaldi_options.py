"""Lets a command take the options of nnet3-chain-compute-prob as a recipe writes them."""

from collections.abc import Iterator
from pathlib import Path

import click

from chaincore._jobs import tell

# These steer Kaldi's compiler, threads and messages, and cannot change a figure.
_IDLE_PREFIXES = ("--compiler.", "--computation.", "--optimization.")
_IDLE = {
    "--compute-accuracy",
    "--compute-per-dim-accuracy",
    "--debug-computation",
    "--numerator-graph-threads",
    "--print-args",
    "--use-gpu",
    "--verbose",
}
# These are supported at Kaldi's defaults only.
_ONLY_TRUE = {"--batchnorm-test-mode", "--dropout-test-mode"}
_ONLY_ZERO = {"--lwf-scale", "--lwf-den-scale"}


class KaldiCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        options = [*_read_configs(args[:end]), *(arg for arg in args[:end] if not _is_config(arg))]
        kept = [_respell(arg) for arg in options if not _is_idle(_respell(arg))]
        rest = super().parse_args(ctx, kept + args[end:])
        use_gpu = dict(_respell(arg).partition("=")[::2] for arg in options).get("--use-gpu", "no")
        if use_gpu.lower() not in ("no", "false", "f", "0") and ctx.params.get("device") == "cpu":
            tell("warning", "--use-gpu has no effect, and the CPU is used; give --device=cuda")
        return rest


def _is_config(arg: str) -> bool:
    return arg.startswith("--config=")


def _config_paths(args: list[str]) -> list[Path]:
    return [Path(arg.partition("=")[2]) for arg in args if _is_config(arg)]


def _read_configs(args: list[str]) -> Iterator[str]:
    """The options in --config files, one a line. They go first, so the command line wins."""
    for path in _config_paths(args):
        for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
            name, equals, value = line.partition("#")[0].strip().partition("=")
            if name.startswith("--"):
                yield name.strip() + equals + value.strip()
            elif name or equals:
                raise click.UsageError(f"{path}, line {number}: expected --name=value: {line!r}")


def _respell(arg: str) -> str:
    """Kaldi takes --l2_regularize for --l2-regularize."""
    name, equals, value = arg.partition("=")
    return name.lower().replace("_", "-") + equals + value if name.startswith("--") else arg


def _is_idle(arg: str) -> bool:
    name, _, value = arg.partition("=")
    if name in _ONLY_TRUE and value.lower() not in ("", "true", "t", "1"):
        raise click.UsageError(f"{arg} is not supported: models always run in test mode")
    if name in _ONLY_ZERO and not _is_zero(value):
        raise click.UsageError(
            f"{arg} is not supported: there is no learning-without-forgetting term"
        )
    return name in _IDLE | _ONLY_TRUE | _ONLY_ZERO or name.startswith(_IDLE_PREFIXES)


def _is_zero(value: str) -> bool:
    try:
        return float(value) == 0
    except ValueError:
        return False
