"""Reads an i-vector extractor's matrices, final.dubm and final.ie, in binary or text."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._tables import Stream, open_object

Doubles = NDArray[np.float64]

# Each Gaussian leads to a symmetric matrix over the i-vector. Recipes have 2.6 million such values.
_MOST_DERIVED_VALUES = 1 << 26
_MOST_IVECTOR_DIM = 1024


class DiagonalGmm(NamedTuple):
    """A frame x has the log-likelihoods `[x, x * x] @ weights + offsets`, but for a constant."""

    weights: Doubles  # (2 * dim, Gaussians)
    offsets: Doubles  # (Gaussians,)


class Subspace(NamedTuple):
    """With the i-vector w, Gaussian g has the mean `projections[g] @ w`."""

    projections: Doubles  # (Gaussians, dim, i-vector)
    inverse_variances: Doubles  # (Gaussians, dim, dim)
    prior_offset: float  # the prior of w is a unit Gaussian around (prior_offset, 0, 0, ...)


def read_finite_matrix(path: Path) -> Doubles:
    with open_object(path) as stream:
        return _finite(stream.read_matrix())


def read_diagonal_gmm(path: Path) -> DiagonalGmm:
    with open_object(path) as stream:
        if not stream.accept("<DiagGMMBegin>"):
            stream.expect("<DiagGMM>")
        if stream.accept("<GCONSTS>"):
            stream.read_vector()  # Kaldi too computes these again
        stream.expect("<WEIGHTS>")
        priors = _finite(stream.read_vector())
        stream.expect("<MEANS_INVVARS>")
        scaled_means = _finite(stream.read_matrix())
        stream.expect("<INV_VARS>")
        precisions = _finite(stream.read_matrix())
        if not stream.accept("<DiagGMMEnd>"):
            stream.expect("</DiagGMM>")
        if precisions.shape != scaled_means.shape or len(precisions) != len(priors):
            raise FormatError("the weights, the means and the variances differ in shape")
        if not (precisions.size and precisions.min() > 0 and priors.min() >= 0 < priors.max()):
            raise FormatError("expected Gaussians with positive weights and variances")
    with np.errstate(all="ignore"):  # a weight may be 0
        offsets = np.log(priors) + (np.log(precisions) - scaled_means**2 / precisions).sum(1) / 2
    return DiagonalGmm(np.concatenate([scaled_means.T, precisions.T / -2]), offsets)


def read_subspace(path: Path) -> Subspace:
    with open_object(path) as stream:
        stream.expect("<IvectorExtractor>")
        stream.expect("<w>")
        if stream.read_matrix().size:
            raise FormatError(
                "an extractor that was trained with --use-weights=true gives no online i-vectors"
            )
        stream.expect("<w_vec>")
        stream.read_vector()
        stream.expect("<M>")
        projections = _read_projections(stream)
        stream.expect("<SigmaInv>")
        inverse_variances = [_read_symmetric(stream, projections.shape[1]) for _ in projections]
        stream.expect("<IvectorOffset>")
        prior_offset = float(_finite(np.array(stream.read_real())))
        stream.expect("</IvectorExtractor>")
    return Subspace(projections, np.array(inverse_variances), prior_offset)


def _read_projections(stream: Stream) -> Doubles:
    matrices = [_finite(stream.read_matrix()) for _ in range(stream.read_count())]
    if len({matrix.shape for matrix in matrices}) != 1 or matrices[0].size == 0:
        raise FormatError("expected a projection of one shape for each Gaussian")
    dim = matrices[0].shape[1]
    if dim > _MOST_IVECTOR_DIM or len(matrices) * dim * (dim + 1) // 2 > _MOST_DERIVED_VALUES:
        raise FormatError(f"{len(matrices)} Gaussians with i-vectors of {dim} are past the limit")
    return np.array(matrices)


def _read_symmetric(stream: Stream, dim: int) -> Doubles:
    """Kaldi stores the lower triangle, row by row."""
    count = dim * (dim + 1) // 2
    values: NDArray[Any]
    if stream.binary:
        dtype = np.dtype("<f4" if stream.accept("FP") else "<f8")
        if dtype.itemsize == 8:
            stream.expect("DP")
        if (rows := stream.read_count()) != dim:
            raise FormatError(f"expected a symmetric matrix of {dim} rows, found one of {rows}")
        values = np.frombuffer(stream.read_bytes(count * dtype.itemsize), dtype)
    elif len(values := stream.read_vector()) != count:
        raise FormatError(f"expected the {count} values of a symmetric matrix, found {len(values)}")
    matrix, lower = np.empty((dim, dim)), np.tri(dim, dtype=bool)
    matrix[lower] = matrix.T[lower] = _finite(values)
    return matrix


def _finite(values: NDArray[Any]) -> Doubles:
    """As float64. The bound keeps products of a few such values finite too."""
    if not (np.abs(values) < 1e30).all():
        raise FormatError("expected finite numbers")
    return values.astype(np.float64)
