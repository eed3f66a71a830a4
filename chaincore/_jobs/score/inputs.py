"""Opens the arguments of compute-prob: MODEL DEN_FST EGS..., or MODEL DATA..."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from chaincore import FormatError, build_info
from chaincore._corpus import Recordings, announced, expand_pattern
from chaincore._graphs import GraphCompiler
from chaincore._jobs import GraphsArgument, UsageError, count_of, open_chain_model, open_data, tell
from chaincore._jobs.score.audio_items import AudioItems
from chaincore._jobs.score.denominators import Denominators
from chaincore._jobs.score.eg_items import EgItems
from chaincore._jobs.score.nnet_model import NnetModel
from chaincore._jobs.score.output_tables import OutputTables, is_output_table
from chaincore._jobs.score.scoring import ItemReader
from chaincore._lexicon import WordCount
from chaincore._model import ModelFolder
from chaincore._nnet3 import read_graph
from chaincore._objective import Boundary
from chaincore._tables import Source, node_for
from chaincore.kaldi import DataFolder


class Inputs(NamedTuple):
    reader: ItemReader[Any]
    parts: list[Any]
    denominators: Denominators
    is_parallel: bool
    output_name: str | None = None  # the only one of the egs' outputs to score


@dataclass(frozen=True)
class Arguments:
    """The options that say how the arguments are read."""

    model: str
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
        model = self.model
        patterns = (expand_pattern(name, self.allow_commands) for name in egs)
        sources = [source for pattern in patterns for source in pattern]
        if Path(model).is_dir():
            model = str(ModelFolder.find(model).model)
        inputs = [Source.parse(name).rxfilename for name in (model, den_fst, xent_outputs) if name]
        if [*inputs, *(source.rxfilename for source in sources)].count("-") > 1:
            raise UsageError("only one argument can be read from standard input")
        is_parallel = self._is_parallel(sources)
        if is_parallel and any(source.rxfilename == "-" for source in sources):
            raise UsageError("--jobs and --scheduler cannot read standard input")

        if is_output_table(model):
            if self.wants_xent and xent_outputs is None:
                tell(
                    "warning", "cross-entropy is not scored: --xent-regularize needs --xent-outputs"
                )
            tables = OutputTables.open(model, xent_outputs, self._open_table)
            denominators = Denominators.read(den_fst, boundary)
            # Each language has totals of its own, as it would from a network.
            heads = [f"output-{language}" for language in denominators.graphs if language]
            return Inputs(
                EgItems(tables, heads, output_name), sources, denominators, is_parallel, output_name
            )
        if xent_outputs is not None:
            raise UsageError("--xent-outputs goes with a table of outputs, not with a model")
        graph = read_graph(model)
        nnet = NnetModel(graph, self.wants_xent, self.num_threads)
        reader = EgItems(nnet, list(graph.output_dims), output_name)
        return Inputs(
            reader, sources, Denominators.read(den_fst, boundary), is_parallel, output_name
        )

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
        source = GraphsArgument(folder.model, blank=None, word_boundary=None, **spelling)
        graphs = source.open()
        model = open_chain_model(self.model, extractor, mfcc_config)
        heads = model.nnet.output_dims
        if self.wants_xent and (xent := node_for(heads, "output-xent", None)) not in heads:
            raise UsageError(f"--xent-regularize needs the output {xent!r}, which MODEL lacks")
        data = [open_data(name, self.allow_commands, source.encoding) for name in folders]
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
            self._is_parallel(parts),
        )

    def _is_parallel(self, parts: list[Any]) -> bool:
        return self.scheduler is not None or min(self.jobs, len(parts)) > 1

    def _open_table(self, name: str) -> Source:
        return announced(Source.parse(name, allow_commands=self.allow_commands))


def _check_is_own(den_fst: Path, folder: ModelFolder) -> None:
    if not (folder.den_fst and den_fst.samefile(folder.den_fst)):
        raise UsageError(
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

    def can_spell(transcript: str) -> bool:
        try:
            return bool(graphs._speller.slots(transcript, WordCount()))
        except ValueError:  # it is reported when its utterance is scored
            return False

    usable = list(filter(can_spell, transcripts.values()))
    return graphs.reestimate(usable or transcripts, order=2, no_prune_order=2)
