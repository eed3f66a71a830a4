"""What gives the network outputs for egs: a table of them, or an nnet3 model."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from chaincore._jobs.score.output_tables import Outputs
from chaincore._tables import ChainExample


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
