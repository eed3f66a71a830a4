"""Reads a model, and runs it in NumPy on egs or on features."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from chaincore._errors import ChainWarning
from chaincore._files import Name
from chaincore._nnet3.chunks import (
    checked_features,
    checked_ivectors,
    chunk_length,
    chunks_matter,
    cut,
    ivectors_of,
)
from chaincore._nnet3.compile import compile_model
from chaincore._nnet3.frames import Floats, Frames, Times
from chaincore._nnet3.fusion import fused
from chaincore._nnet3.graph import Graph
from chaincore._nnet3.groups import ForEach, GroupRunner, one_by_one
from chaincore._nnet3.parameters import lacks_statistics
from chaincore._nnet3.requests import Context, Planner, UtteranceRequest
from chaincore._nnet3.stored import StoredModel, parse_model
from chaincore._nnet3.trace import MOST_CONTEXT
from chaincore._tables import ChainExample, open_object

# An eg's sequences run in groups of about this many frames: enough for BLAS, and few enough for
# threads to share the groups evenly.
_GROUP_FRAMES = 1100
# An utterance's chunks run on one thread, where larger groups read the weights less often.
_CHUNK_GROUP_FRAMES = 2200


def read_nnet(path: Name) -> "Nnet":
    """Reads an nnet3 model, to run on features with `nnet.compute` or on egs with `nnet(eg)`.

    Args:
        path: A raw model or an `.mdl`, binary or text. It may be a file, `-` or `command |`.

    Returns:
        The model, in test mode.

    Raises:
        FormatError: The file is damaged, or has a component that is not supported.
    """
    stored, graph = _read(path)
    return Nnet(graph, stored=stored)


def read_graph(path: Name) -> Graph:
    """The fast form alone, which pickles."""
    return _read(path)[1]


def stored_model(nnet: "Nnet") -> StoredModel:
    """Every field of the file that a network was read from."""
    if not isinstance(nnet, Nnet) or nnet._stored is None:
        raise TypeError(
            "nnet must come from kaldi.read_nnet, or be a ChainModel's nnet,"
            f" but it is a {type(nnet).__name__}"
        )
    return nnet._stored


def _read(path: Name) -> tuple[StoredModel, Graph]:
    # A model that has diverged is still a model, so NumPy need not warn of it.
    with open_object(path) as stream, np.errstate(all="ignore"):
        stored = parse_model(stream)
        graph = fused(compile_model(stored))
    if names := [name for name, part in stored.components.items() if lacks_statistics(part)]:
        warnings.warn(
            f"{len(names)} batch-norm components, {names[0]!r} first, have no statistics, as"
            " before training: using mean 0 and variance 1, where Kaldi draws random ones",
            ChainWarning,
            stacklevel=3,
        )
    return stored, graph


class Nnet:
    """An nnet3 model in test mode, as `read_nnet` gives it. It is safe to share between threads."""

    def __init__(
        self,
        graph: Graph,
        for_each_group: ForEach = one_by_one,
        *,
        stored: StoredModel | None = None,
    ) -> None:
        self._graph, self._stored = graph, stored
        self._groups = GroupRunner(graph, for_each_group)
        self._planner = Planner(graph)

    def __repr__(self) -> str:
        return f"<nnet3 model: {self.input_dims} -> {self.output_dims}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("an nnet3 model does not pickle: call read_nnet in each process")

    @property
    def input_dims(self) -> dict[str, int]:
        """The dimension of each input, such as `{"input": 40, "ivector": 100}`."""
        return dict(self._graph.input_dims)

    @property
    def output_dims(self) -> dict[str, int]:
        """The dimension of each output, such as `{"output": 3456, "output-xent": 3456}`."""
        return dict(self._graph.output_dims)

    @property
    def left_context(self) -> int:
        """The input frames that an output needs before its own, as `nnet3-info` counts them."""
        return self._context.left

    @property
    def right_context(self) -> int:
        """The input frames that an output needs after its own, as `nnet3-info` counts them."""
        return self._context.right

    @property
    def is_recurrent(self) -> bool:
        """Whether a layer reads its own earlier or later outputs, as an LSTM does."""
        return self._graph.is_recurrent

    @property
    def _context(self) -> Context:
        names = self._graph.output_dims
        return self._planner.context(("output",) if "output" in names else tuple(names))

    def __call__(
        self, eg: ChainExample, *, outputs: Iterable[str] | None = None
    ) -> dict[str, Floats]:
        """Runs the model on an eg, which may be a minibatch.

        Args:
            eg: It gives the inputs, and the times of the outputs.
            outputs: The names wanted. By default, those of the eg's supervisions, and the same
                with "-xent" where the model has it. In a chain2 model, "output" and "output-xent"
                mean the heads of the eg's language.

        Returns:
            For each name, (batch, frames, dim) float32, at the eg's `output_times`.

        Raises:
            ValueError: The eg lacks an input or some context, or the model lacks an output.
        """
        plan, batch, inputs, times, nodes = self._planner.for_eg(eg, outputs)
        dims = self._graph.output_dims
        results = {name: np.empty((batch, len(times[name]), dims[name]), "f4") for name in times}

        def inputs_of(group: slice) -> dict[str, Frames]:
            return {name: Frames(x.times, x.values[:, group]) for name, x in inputs.items()}

        self._groups.fill(results, batch, plan, inputs_of, times, group_frames=_GROUP_FRAMES)
        return {name: results[node] for name, node in nodes.items()}

    def compute(
        self,
        features: ArrayLike,
        ivectors: ArrayLike | None = None,
        *,
        output: str = "output",
        ivector_period: int = 10,
        frame_subsampling_factor: int = 1,
        frames_per_chunk: int = 50,
        extra_left_context: int = 0,
        extra_right_context: int = 0,
        extra_left_context_initial: int = -1,
        extra_right_context_final: int = -1,
    ) -> Floats:
        """Runs the model on one utterance, as `nnet3-compute` does with the same options.

        The first and last frames are repeated to give the edges their context. No priors are
        taken out.

        Args:
            features: (frames, dim).
            ivectors: (dim,) for the whole utterance, or (rows, dim) with a row every
                `ivector_period` frames. None for a model that takes no i-vectors.
            output: Which of `output_dims` to compute.
            ivector_period: The frames from one row of `ivectors` to the next.
            frame_subsampling_factor: The input frames to an output frame; 3 for most chain models.
            frames_per_chunk: The input frames that are computed together. A chunk takes the online
                i-vector at its middle, and a recurrent layer starts afresh in each chunk.
            extra_left_context: Frames before each chunk, for a recurrent layer to settle in.
            extra_right_context: The same after it, for layers that run backwards.
            extra_left_context_initial: What the first chunk gets in place of `extra_left_context`,
                unless it is -1. Recipes give 0.
            extra_right_context_final: The same for the last chunk and `extra_right_context`.

        Returns:
            (ceil(frames / frame_subsampling_factor), output dim) float32.

        Raises:
            ValueError: A shape does not fit the model, an option is out of range, or the
                i-vectors end more than 50 frames too soon.
        """
        graph = self._graph
        self._planner.check_output(output)
        matrix = checked_features(graph, features)
        vectors = checked_ivectors(graph, ivectors)
        period = _whole_number("ivector_period", ivector_period, least=1)
        step = _whole_number("frame_subsampling_factor", frame_subsampling_factor, least=1)
        chunk_frames = _whole_number("frames_per_chunk", frames_per_chunk, least=1)
        own = self._planner.context((output,))
        left, first_left = _extra("left", extra_left_context, "initial", extra_left_context_initial)
        right, last_right = _extra("right", extra_right_context, "final", extra_right_context_final)
        if (most := sum(own) + max(left, first_left) + max(right, last_right)) > MOST_CONTEXT:
            raise ValueError(f"{most} frames of context are past the limit of {MOST_CONTEXT}")
        if not chunks_matter(graph) and (vectors is None or vectors.ndim == 1):
            chunk_frames = _CHUNK_GROUP_FRAMES  # long chunks compute their context less often

        result = np.empty((-(-len(matrix) // step), graph.output_dims[output]), np.float32)
        length = chunk_length(graph, chunk_frames, step)
        edges_differ = (left, right) != (first_left, last_right)
        for chunks in cut(len(result), length, edges_apart=edges_differ):
            start, end = chunks.starts[0], chunks.starts[-1] + chunks.length
            context = Context(
                own.left + (first_left if start == 0 else left),
                own.right + (last_right if end == len(result) else right),
            )
            request = self._planner.for_utterances((chunks.length,), (output,), step, context)
            chosen = None if vectors is None else ivectors_of(chunks, vectors, period, step)
            rows = result[start:end]
            by_chunk = {output: rows.reshape(len(chunks.starts), chunks.length, -1)}
            self._fill_chunks(by_chunk, request, matrix, chunks.starts * step, chosen)
        return result

    def _fill_chunks(
        self,
        results: Mapping[str, Floats],
        request: UtteranceRequest,
        features: Floats,
        first_frames: Times,
        ivectors: Floats | None,
    ) -> None:
        def inputs_of(group: slice) -> dict[str, Frames]:
            rows = np.add.outer(request.input_times, first_frames[group])
            values = features[rows.clip(0, len(features) - 1)].astype(np.float32, copy=False)
            inputs = {"input": Frames(request.input_times, values)}
            if ivectors is not None:
                inputs["ivector"] = Frames(np.zeros(1, np.int64), ivectors[None, group])
            return inputs

        count, (plan, _, times) = len(first_frames), request
        self._groups.fill(results, count, plan, inputs_of, times, group_frames=_CHUNK_GROUP_FRAMES)


def _extra(side: str, frames: int, edge: str, at_edge: int) -> tuple[int, int]:
    """The extra context on one side of a chunk, and that at the utterance's edge."""
    frames = _whole_number(f"extra_{side}_context", frames, least=0)
    at_edge = _whole_number(f"extra_{side}_context_{edge}", at_edge, least=-1)
    return frames, frames if at_edge < 0 else at_edge


def _whole_number(name: str, value: int, *, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number < 2**31:
        raise ValueError(f"{name} must be at least {least} and below 2^31, but is {number}")
    return number
