"""Network outputs that were computed elsewhere and stored under the egs' keys."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._corpus import is_npz, open_npz
from chaincore._tables import (
    ChainExample,
    Source,
    Table,
    has_table_prefix,
    index_table,
    open_lookup,
)

Outputs = dict[str, NDArray[Any]]
_Find = Callable[[str], Any]
_Stored = Path | Source | Table  # an .npz file, a Kaldi table, or one that has been indexed


def is_output_table(argument: str) -> bool:
    return has_table_prefix(argument) or argument.endswith((".npz", ".ark", ".scp", ".ark.gz"))


@dataclass(frozen=True)
class OutputTables:
    tables: dict[str, _Stored]  # by the suffix of the output's name: "" or "-xent"

    @classmethod
    def open(
        cls,
        outputs: str,
        xent_outputs: str | None,
        open_source: Callable[[str], Source],
    ) -> "OutputTables":
        return cls(
            {
                suffix: Path(argument) if is_npz(argument) else open_source(argument)
                for suffix, argument in (("", outputs), ("-xent", xent_outputs))
                if argument is not None
            }
        )

    def run(self, egs: Iterable[ChainExample]) -> Iterator[tuple[ChainExample, Outputs]]:
        with ExitStack() as stack:
            finders = {
                suffix: stack.enter_context(_open_finder(table))
                for suffix, table in self.tables.items()
            }
            for eg in egs:
                name = _supervised_name(eg)
                found = {name + suffix: find(eg.key) for suffix, find in finders.items()}
                if any(array is None for array in found.values()):
                    yield eg, {}
                else:
                    batch = len(eg.supervisions[name])
                    yield eg, {node: _by_sequence(x, batch, eg.key) for node, x in found.items()}

    def unused_inputs(self, eg: ChainExample) -> list[str]:
        return []

    def for_workers(self) -> "OutputTables":
        return OutputTables({suffix: _portable(table) for suffix, table in self.tables.items()})


def _portable(table: _Stored) -> _Stored:
    if isinstance(table, Source):
        return index_table(table)
    return table.absolute() if isinstance(table, Path) else table


@contextmanager
def _open_finder(table: _Stored) -> Iterator[_Find]:
    if isinstance(table, Table):
        yield table.get
    elif isinstance(table, Source):
        with open_lookup(table) as lookup:
            yield lookup.get
    else:
        with open_npz(table) as (_, find):
            yield find


def _supervised_name(eg: ChainExample) -> str:
    """A table has one matrix for each key, so it can serve only one of an eg's outputs."""
    names = list(eg.supervisions)
    if len(names) != 1 and "output" not in names:
        raise ValueError(f"eg {eg.key!r} has the outputs {names}: choose one with --output-name")
    return names[0] if len(names) == 1 else "output"


def _by_sequence(array: Any, batch: int, key: str) -> NDArray[Any]:
    """(batch, frames, pdfs), from that or from Kaldi's (frames * batch, pdfs)."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        found = getattr(array, "dtype", type(array).__name__)
        raise ValueError(f"the output for {key!r} must be an array of floats, but is {found}")
    if array.ndim == 2 and len(array) % batch == 0:
        return array.reshape(len(array) // batch, batch, array.shape[1]).swapaxes(0, 1)
    if array.ndim == 3 and len(array) == batch:
        return array
    raise ValueError(
        f"the output for {key!r} has shape {array.shape}, "
        f"but must be (frames * {batch}, pdfs) or ({batch}, frames, pdfs)"
    )
