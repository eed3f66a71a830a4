"""Pairs the numerators of transcripts with the outputs that a model computes from the audio."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from tqdm import tqdm

from chaincore import Supervision
from chaincore._corpus import TOO_SHORT, AudioEntry, AudioPart, Failure, map_in_processes
from chaincore._graphs import GraphCompiler
from chaincore._jobs.score.batches import Item
from chaincore._jobs.score.tally import Tally
from chaincore._model import training_outputs
from chaincore._tables import choose_head
from chaincore.kaldi import ChainModel

_BACKED_OFF = (
    "some transcripts have phone n-grams that the model's LM has never seen. They were scored "
    "with shorter n-grams, which the denominator lacks, so their objective may be positive"
)
_NO_PATH = (
    "the model's den.fst has no path for the transcript; --estimate-lm gives every one a path"
)


@dataclass(frozen=True)
class AudioItems:
    """An `ItemReader` of data folders."""

    graphs: GraphCompiler
    transcripts: Mapping[str, str]
    wants_xent: bool
    num_processes: int
    shows_progress: bool = True

    def items(self, parts: list[AudioPart], tally: Tally) -> Generator[Item, None, None]:
        entries = (entry for part in parts for entry in part.entries())
        total, disable = sum(len(part.keys) for part in parts), not self.shows_progress or None
        with (
            closing(map_in_processes(self._attempt, entries, self.num_processes)) as outcomes,
            tqdm(outcomes, total=total, unit=" utterances", disable=disable, leave=False) as bar,
        ):
            for key, outcome, backed_off in bar:
                tally.num_egs += 1
                if backed_off:
                    tally.remarks.add(_BACKED_OFF)
                if isinstance(outcome, Failure):
                    tally.unscored[key] = outcome
                else:
                    yield outcome

    def for_workers(self) -> AudioItems:
        return replace(self, num_processes=1, shows_progress=False)

    def _attempt(self, entry: AudioEntry) -> tuple[str, Item | Failure, bool]:
        key, model = entry.key, entry.recordings.model
        assert isinstance(model, ChainModel)
        try:
            sup, backed_off = self._numerator(key)
            arrays = training_outputs(model, *entry.recordings.data[key], with_xent=self.wants_xent)
            output, *xent = (array[None] for array in arrays)
        except (ValueError, OSError) as error:
            return key, Failure(str(error).removeprefix("transcripts[0]: ")), False
        if output.size == 0:
            return key, Failure(TOO_SHORT), False
        sup = sup.with_lengths([output.shape[1]])
        head = choose_head(model.nnet.output_dims, "output")
        return key, Item(key, head, sup, output, xent[0] if xent else None), backed_off

    def _numerator(self, key: str) -> tuple[Supervision, bool]:
        """With whether the phone LM had to back off."""
        if key not in self.transcripts:
            raise ValueError("there is no transcript in `text`")
        transcript = [self.transcripts[key]]
        try:
            return self.graphs.supervision(transcript), False
        except ValueError as error:
            if "den.fst has no path" in str(error):
                raise ValueError(_NO_PATH) from None
            return self.graphs.supervision(transcript, unseen="backoff"), True
