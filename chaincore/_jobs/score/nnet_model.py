"""Network outputs that an nnet3 model computes from the egs' inputs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from chaincore._jobs.score.nnet_threads import GroupThreads
from chaincore._jobs.score.output_tables import Outputs
from chaincore._nnet3 import Graph, Nnet
from chaincore._tables import ChainExample, merge_egs, structure_of

# Egs are read ahead up to this many output frames, so that those of one shape can run together.
_WINDOW_FRAMES = 3200


@dataclass(frozen=True)
class NnetModel:
    graph: Graph
    wants_xent: bool
    num_threads: int | None

    def run(self, egs: Iterable[ChainExample]) -> Iterator[tuple[ChainExample, Outputs]]:
        with GroupThreads(self.num_threads) as threads:
            nnet = Nnet(self.graph, threads.for_each)
            for window in _windows(egs):
                alike: dict[Hashable, list[ChainExample]] = defaultdict(list)
                for eg in window:
                    alike[structure_of(eg)].append(eg)
                outputs = dict(pair for same in alike.values() for pair in self._run(nnet, same))
                yield from ((eg, outputs.pop(eg)) for eg in window)

    def unused_inputs(self, eg: ChainExample) -> list[str]:
        # Kaldi keeps the targets of learning without forgetting among an eg's inputs.
        known = {*self.graph.input_dims, "__LWF-posteriors"}
        return [name for name in eg.inputs if name not in known]

    def for_workers(self) -> "NnetModel":
        return self

    def _run(self, nnet: Nnet, egs: list[ChainExample]) -> Iterator[tuple[ChainExample, Outputs]]:
        """Runs egs of one shape as one minibatch."""
        merged = replace(merge_egs(replace(eg, supervisions={}) for eg in egs), key=egs[0].key)
        if not merged.inputs:
            raise ValueError(f"{merged.key!r} has no features: a model needs egs, not bare FSTs")
        xent_names = [f"{name}-xent" for name in merged.output_times if self.wants_xent]
        outputs = nnet(merged, outputs=[*merged.output_times, *xent_names])
        stop = 0
        for eg in egs:
            start, stop = stop, stop + _batch_size(eg)
            yield eg, {name: output[start:stop] for name, output in outputs.items()}


def _batch_size(eg: ChainExample) -> int:
    return max(map(len, eg.supervisions.values()))


def _windows(egs: Iterable[ChainExample]) -> Iterator[list[ChainExample]]:
    window, frames = [], 0
    for eg in egs:
        window.append(eg)
        frames += max(1, _batch_size(eg) * sum(map(len, eg.output_times.values())))
        if frames >= _WINDOW_FRAMES:
            yield window
            window, frames = [], 0
    yield window
