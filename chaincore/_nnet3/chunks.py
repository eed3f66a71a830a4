"""How `nnet3-compute` cuts an utterance into chunks, and what it gives each of them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore._arrays import as_array
from chaincore._nnet3.frames import Floats, Times
from chaincore._nnet3.graph import Graph

# Kaldi lets the last online i-vector serve this many frames past its own.
_IVECTOR_MARGIN = 50


class Chunks(NamedTuple):
    """Chunks of one length, end to end, in output frames."""

    starts: Times
    length: int


def cut(num_outputs: int, chunk_length: int, *, edges_apart: bool) -> Iterator[Chunks]:
    """With `edges_apart`, the first chunk and the last each come alone."""
    starts = np.arange(0, num_outputs, chunk_length)
    last_is_apart = edges_apart or num_outputs % chunk_length
    borders = {int(edges_apart), len(starts) - bool(last_is_apart)}
    for group in filter(len, np.split(starts, sorted(borders))):
        yield Chunks(group, min(chunk_length, num_outputs - int(group[0])))


def chunk_length(graph: Graph, frames_per_chunk: int, subsampling: int) -> int:
    """In output frames. Kaldi rounds up, so that every chunk starts at the same phase."""
    unit = math.lcm(subsampling, graph.modulus)
    return -(-frames_per_chunk // unit) * unit // subsampling


def chunks_matter(graph: Graph) -> bool:
    """Whether the outputs depend on the chunks, even with one i-vector for them all."""
    return graph.has_optional_reads or any(
        kind == "replace" and node != "ivector" for node, (kind, _) in graph.time_maps()
    )


def checked_features(graph: Graph, features: ArrayLike) -> NDArray[Any]:
    if "input" not in graph.input_dims:
        raise ValueError(f"the model has no input named 'input', only {list(graph.input_dims)}")
    matrix, dim = _numbers("features", features), graph.input_dims["input"]
    if matrix.ndim != 2 or matrix.shape[1] != dim:
        raise ValueError(f"features must have the shape (frames, {dim}), not {matrix.shape}")
    return matrix


def checked_ivectors(graph: Graph, ivectors: ArrayLike | None) -> NDArray[Any] | None:
    dim = graph.input_dims.get("ivector")
    if ivectors is None:
        if dim is not None:
            raise ValueError(f"the model needs ivectors, of the shape ({dim},) or (rows, {dim})")
        return None
    if dim is None:
        raise ValueError("ivectors were given, but the model takes none")
    array = _numbers("ivectors", ivectors)
    if array.ndim not in (1, 2) or array.shape[-1] != dim:
        raise ValueError(
            f"ivectors must have the shape ({dim},) or (rows, {dim}), not {array.shape}"
        )
    return array


def ivectors_of(chunks: Chunks, ivectors: NDArray[Any], period: int, subsampling: int) -> Floats:
    """(chunks, dim): the utterance's i-vector, or the online one at each chunk's middle."""
    if ivectors.ndim == 1:
        return np.broadcast_to(ivectors.astype(np.float32), (len(chunks.starts), len(ivectors)))
    middles = chunks.starts * subsampling + (chunks.length - 1) * subsampling // 2
    rows, last = middles // period, len(ivectors) - 1
    if last < 0 or (rows[-1] - last) * period > _IVECTOR_MARGIN:
        raise ValueError(
            f"frame {middles[-1]} has no i-vector: ivectors has {len(ivectors)} rows, and"
            f" ivector_period is {period}"
        )
    return np.asarray(ivectors[rows.clip(max=last)], np.float32)


def _numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    if (array := as_array(values)).dtype.kind not in "fiu":
        raise TypeError(f"{name} must be an array of real numbers, not of {array.dtype}")
    return array
