"""Opens the arguments of compute-prob: MODEL DEN_FST EGS..., or MODEL DATA..."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from chaincore import FormatError, build_info
from chaincore._corpus import (
    AudioItems,
    Cluster,
    Denominators,
    EgItems,
    ItemReader,
    NnetModel,
    OutputTables,
    Recordings,
    denominator_files,
    expand_pattern,
    is_output_table,
)
from chaincore._model import ModelFolder
from chaincore._nnet3 import read_graph
from chaincore._objective import Boundary
from chaincore._tables import Source, xent_head
from chaincore.cli._console import count_of, tell
from chaincore.cli._corpus_options import open_chain_model, open_data
from chaincore.cli._graphs_argument import GraphsArgument
from chaincore.cli._overwrites import OverwriteGuard
from chaincore.kaldi import DataFolder

if TYPE_CHECKING:
    from chaincore.prepare import GraphCompiler


class Inputs(NamedTuple):
    reader: ItemReader[Any]
    parts: list[Any]
    denominators: Denominators
    cluster: Cluster | None


@dataclass(frozen=True)
class Arguments:
    """The options that say how the arguments are read."""

    model: str
    guard: OverwriteGuard
    wants_xent: bool
    allow_commands: bool
    num_threads: int | None
    jobs: int
    scheduler: str | None

    def open_egs(
        self,
        den_fst: str,
        egs: Sequence[str],
        *,
        xent_outputs: str | None,
        output_name: str | None,
        boundary: Boundary,
    ) -> Inputs:
        guard, model = self.guard, self.model
        patterns = (expand_pattern(name, self.allow_commands) for name in egs)
        sources = [guard.watch(source) for pattern in patterns for source in pattern]
        if Path(model).is_dir():
            model = str(ModelFolder.find(model).model)
        dens = (
            map(str, denominator_files(den_fst).values()) if Path(den_fst).is_dir() else [den_fst]
        )
        inputs = [Source.parse(name).rxfilename for name in (model, *dens, xent_outputs) if name]
        for file in inputs:
            guard.check(file)
        if [*inputs, *(source.rxfilename for source in sources)].count("-") > 1:
            raise click.UsageError("only one argument can be read from standard input")
        cluster = Cluster.if_wanted(self.jobs, self.scheduler, len(sources))
        if cluster and any(source.rxfilename == "-" for source in sources):
            raise click.UsageError("--jobs and --scheduler cannot read standard input")

        if is_output_table(model):
            if self.wants_xent and xent_outputs is None:
                tell(
                    "warning", "cross-entropy is not scored: --xent-regularize needs --xent-outputs"
                )
            tables = OutputTables.open(model, xent_outputs, self._open_table)
            denominators = Denominators.read(den_fst, boundary)
            # Each language has totals of its own, as it would from a network.
            heads = [f"output-{language}" for language in denominators.graphs if language]
            return Inputs(EgItems(tables, heads, output_name), sources, denominators, cluster)
        if xent_outputs is not None:
            raise click.UsageError("--xent-outputs goes with a table of outputs, not with a model")
        graph = read_graph(model)
        nnet = NnetModel(graph, self.wants_xent, self.num_threads)
        reader = EgItems(nnet, list(graph.output_dims), output_name)
        return Inputs(reader, sources, Denominators.read(den_fst, boundary), cluster)

    def open_audio(
        self,
        den_fst: str | None,
        folders: Sequence[str],
        *,
        estimate_lm: bool,
        extractor: str | None,
        mfcc_config: str | None,
        **spelling: Any,
    ) -> Inputs:
        folder = ModelFolder.find(self.model)
        if den_fst is not None:
            _check_is_own(Path(den_fst), folder)
        for file in filter(None, (folder.den_fst, folder.phone_lm)):
            self.guard.check(file)
        source = GraphsArgument(folder.model, blank=None, word_boundary=None, **spelling)
        graphs = source.open(self.guard)
        model = open_chain_model(self.model, self.guard, extractor, mfcc_config)
        heads = model.nnet.output_dims
        if self.wants_xent and (xent := xent_head(heads, model._head)) not in heads:
            raise click.UsageError(
                f"--xent-regularize needs the output {xent!r}, which MODEL lacks"
            )
        data = [
            open_data(name, self.guard, self.allow_commands, source.encoding) for name in folders
        ]
        transcripts = _transcripts(data)
        if not (estimate_lm or folder.phone_lm or folder.den_fst):
            tell("warning", f"{folder} has no phone_lm.fst or den.fst, so --estimate-lm is assumed")
            estimate_lm = True
        if estimate_lm:
            graphs = _with_lm_of(transcripts, graphs)

        parts = [part for each in data for part in Recordings(model, each).parts(self.jobs)]
        processes = self.num_threads or build_info()["num_threads"]
        return Inputs(
            AudioItems(graphs, transcripts, self.wants_xent, processes),
            parts,
            Denominators({None: graphs.denominator}),
            Cluster.if_wanted(self.jobs, self.scheduler, len(parts)),
        )

    def _open_table(self, name: str) -> Source:
        return self.guard.watch(Source.parse(name, allow_commands=self.allow_commands))


def _check_is_own(den_fst: Path, folder: ModelFolder) -> None:
    if not (folder.den_fst and den_fst.samefile(folder.den_fst)):
        raise click.UsageError(
            f"{den_fst} is not the den.fst beside {folder.model}. Numerators must be weighted as "
            "the denominator is, so with a data folder both come from MODEL: leave DEN_FST out"
        )


def _transcripts(folders: Sequence[DataFolder]) -> dict[str, str]:
    """Those of the utterances that have audio."""
    transcripts: dict[str, str] = {}
    seen: set[str] = set()
    for data in folders:
        if repeated := seen.intersection(data):
            raise FormatError(f"the utterance {min(repeated)!r} is in two data folders")
        seen.update(data)
        transcripts |= {key: text for key, text in data.transcripts.items() if key in data}
        if extra := [key for key in data.transcripts if key not in data]:
            tell(
                "warning",
                f"no audio for {count_of(len(extra), 'transcript')}, such as {extra[0]!r}",
            )
    return transcripts


def _with_lm_of(transcripts: Mapping[str, str], graphs: GraphCompiler) -> GraphCompiler:
    """A bigram, since a longer LM of a few transcripts allows little but those transcripts."""
    from chaincore._lexicon import WordCount  # which needs the extra `prepare`

    def can_spell(transcript: str) -> bool:
        try:
            return bool(graphs._speller.slots(transcript, WordCount()))
        except ValueError:  # it is reported when its utterance is scored
            return False

    usable = list(filter(can_spell, transcripts.values()))
    return graphs.reestimate(usable or transcripts, order=2, no_prune_order=2)
