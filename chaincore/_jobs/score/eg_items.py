"""Pairs the supervisions of egs with the network's outputs for them."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from chaincore._jobs.score.batches import Item
from chaincore._jobs.score.egs import read_egs_or_fsts
from chaincore._jobs.score.model import Model
from chaincore._jobs.score.output_tables import Outputs
from chaincore._jobs.score.tally import Tally
from chaincore._tables import ChainExample, Source, choose_head, language_of


@dataclass(frozen=True)
class EgItems:
    """An `ItemReader` of tables of egs."""

    model: Model
    heads: Collection[str]  # the names that the model's outputs go by
    output_name: str | None
    shows_progress: bool = True

    def items(self, parts: list[Source], tally: Tally) -> Generator[Item, None, None]:
        disable = None if self.shows_progress else True
        with (
            closing(read_egs_or_fsts(parts)) as egs,
            tqdm(egs, unit=" egs", disable=disable, leave=False) as progress,
        ):
            for eg, outputs in self.model.run(self._select(progress, tally)):
                tally.remarks.update(
                    f"the egs have the input {name!r}, which the model lacks; "
                    "were they made for another?"
                    for name in self.model.unused_inputs(eg)
                )
                yield from _pair(eg, outputs, tally)

    def for_workers(self) -> "EgItems":
        return replace(self, model=self.model.for_workers(), shows_progress=False)

    def _select(self, egs: Iterable[ChainExample], tally: Tally) -> Iterator[ChainExample]:
        """Each eg with only the supervisions to score, under the names of their heads."""
        for eg in egs:
            tally.num_egs += 1
            heads = {n: choose_head(self.heads, n, language_of(eg.key)) for n in eg.supervisions}
            heads = {n: head for n, head in heads.items() if self.output_name in (None, n, head)}
            if not heads:
                tally.skipped.append(eg.key)
                continue
            yield replace(
                eg,
                supervisions=_renamed(eg.supervisions, heads),
                output_times=_renamed(eg.output_times, heads),
                num_pdfs=_renamed(eg.num_pdfs, heads),
            )


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {new: values[old] for old, new in names.items() if old in values}


def _pair(eg: ChainExample, outputs: Outputs, tally: Tally) -> Iterator[Item]:
    if not outputs:
        tally.missing.append(eg.key)
        return
    names = [name for name in eg.supervisions if name in outputs]
    tally.skipped += [f"{eg.key}/{name}" for name in eg.supervisions if name not in outputs]
    for name in names:
        key = eg.key if len(names) == 1 else f"{eg.key}/{name}"
        item = Item(key, name, eg.supervisions[name], outputs[name], outputs.get(f"{name}-xent"))
        _, frames, pdfs = item.output.shape
        if name in eg.output_times and frames != len(eg.output_times[name]):
            raise ValueError(
                f"eg {key!r} has {len(eg.output_times[name])} frames in each sequence, "
                f"but its output has {frames}"
            )
        if item.xent_output is not None and item.xent_output.shape != item.output.shape:
            raise ValueError(
                f"the xent output for {key!r} has shape {item.xent_output.shape}, "
                f"but the output has {item.output.shape}"
            )
        if pdfs != eg.num_pdfs.get(name, pdfs):
            tally.remarks.add(
                f"the egs were made for {eg.num_pdfs[name]} pdfs, but {name!r} has {pdfs} columns"
            )
        if frames:
            yield item
        else:
            tally.skipped.append(key)
