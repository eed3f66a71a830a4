"""Turns compute-prob's MODEL argument into network outputs for egs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import click

from chaincore.cli._nnet_model import NnetModel
from chaincore.cli._output_tables import Outputs, OutputTables, is_output_table
from chaincore.kaldi._example import ChainExample
from chaincore.kaldi._nnet import read_graph
from chaincore.kaldi._specifier import Source


class Model(Protocol):
    def run(self, egs: Iterable[ChainExample]) -> Iterator[tuple[ChainExample, Outputs]]:
        """Yields each eg, in order, with {name: (batch, frames, pdfs)}. It may read ahead.

        The names are those of the eg's supervisions, and NAME-xent if cross-entropy is scored.
        An eg without any outputs counts as missing.
        """

    def unused_inputs(self, eg: ChainExample) -> list[str]:
        """The eg's inputs that the model is known to ignore."""

    def for_workers(self) -> "Model":
        """The same model in a form that pickles, and runs in any directory and several threads."""


def open_model(
    model: str,
    *,
    xent_outputs: str | None,
    wants_xent: bool,
    open_source: Callable[[str], Source],
    num_threads: int | None,
) -> Model:
    """`wants_xent` tells whether --xent-regularize is set. `open_source` parses an rspecifier."""
    if is_output_table(model):
        return OutputTables.open(model, xent_outputs, wants_xent, open_source)
    if xent_outputs is not None:
        raise click.UsageError("--xent-outputs goes with a table of outputs, not with a model")
    return NnetModel(read_graph(model), wants_xent, num_threads)
