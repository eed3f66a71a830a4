"""Online i-vectors, as ivector-extract-online2 gives them for a speaker's first utterance.

A diagonal GMM shares each frame x out among a few Gaussians g, with posteriors p. Gaussian g has
the projection M and the inverse variance S. The i-vector w of the frames so far solves

    (I + sum of p M'SM) w = prior mean + sum of p M'S x

whose two sides are called the quadratic and the linear term.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._arrays import Floats
from chaincore._errors import FormatError
from chaincore._frontend.cmvn import OnlineCmvn
from chaincore._frontend.config import Config
from chaincore._frontend.extractor_files import (
    Doubles,
    read_diagonal_gmm,
    read_finite_matrix,
    read_subspace,
)

PERIOD = 10  # frames from one i-vector to the next

_BLOCK = 100 * PERIOD  # frames whose posteriors are held at once
# Kaldi stops after this many, from the last i-vector. Networks are trained on that inexact result.
_CONJUGATE_GRADIENT_STEPS = 15

_OPTIONS = {"num-gselect": 5, "min-post": 0.025, "posterior-scale": 0.1, "max-count": 0.0}
# These name the extractor's files, or matter only to a stream or to a speaker's later utterances.
_IDLE_OPTIONS = (
    *("lda-matrix", "global-cmvn-stats", "cmvn-config", "splice-config", "diag-ubm"),
    *("ivector-extractor", "ivector-period", "use-most-recent-ivector", "max-remembered-frames"),
    *("greedy-ivector-extractor", "num-threads", "length-tolerance", "verbose", "print-args"),
)


def ivector_options(config: Config, *, normalizes_statistics: bool = False) -> dict[str, Any]:
    """The options of an ivector_extractor.conf, with Kaldi's defaults."""
    defaults = _OPTIONS | {"online-cmvn-iextractor": normalizes_statistics}
    options = config.values(defaults, _IDLE_OPTIONS)
    config.require(options["num-gselect"] > 0, "--num-gselect must be positive")
    config.require(0 <= options["min-post"] < 0.5, "--min-post must be from 0 to below 0.5")
    config.require(0 < options["posterior-scale"] <= 1, "--posterior-scale must be in (0, 1]")
    config.require(options["max-count"] >= 0, "--max-count must not be negative")
    return options


class IvectorExtractor:
    """An extractor's folder, for features of `feature_dim`. Threads can share it."""

    def __init__(
        self,
        folder: Path,
        feature_dim: int,
        *,
        splice: Config,
        cmvn: Config,
        options: dict[str, Any],
    ) -> None:
        self.folder, self._options = folder, options
        self.max_count: float = options["max-count"]
        self._cmvn = OnlineCmvn(cmvn, feature_dim, folder / "global_cmvn.stats")
        self._read_transform(splice, feature_dim)
        self._gmm = read_diagonal_gmm(folder / "final.dubm")
        projections, inverse_variances, self._prior_offset = read_subspace(folder / "final.ie")
        gaussians, dim, self.dim = projections.shape
        if self._gmm.weights.shape != (2 * dim, gaussians) or self._transform.shape[1] != dim:
            raise FormatError(f"{folder}: final.mat, final.dubm and final.ie differ in their sizes")

        self._linear_maps = inverse_variances @ projections  # SM: (Gaussians, dim, i-vector)
        # The symmetric M'SM is kept as its lower triangle, which `_unpacked` spreads out again.
        lower = np.tri(self.dim, dtype=bool)
        self._quadratic_parts = np.array(
            [(m.T @ sm)[lower] for m, sm in zip(projections, self._linear_maps, strict=True)]
        )
        self._unpacked = np.empty((self.dim, self.dim), np.intp)
        self._unpacked[lower] = self._unpacked.T[lower] = np.arange(lower.sum())

    def _read_transform(self, splice: Config, feature_dim: int) -> None:
        left, right = splice.values({"left-context": 4, "right-context": 4}).values()
        splice.require(min(left, right) >= 0, "the context must not be negative")
        path, spliced_dim = self.folder / "final.mat", (left + 1 + right) * feature_dim
        matrix = read_finite_matrix(path)
        if matrix.shape[1] - spliced_dim not in (0, 1):
            raise FormatError(
                f"{path} must have {spliced_dim} columns or one more, for the context "
                f"in {splice.path} and {feature_dim} features, but it has {matrix.shape[1]}"
            )
        self._context = np.arange(-left, right + 1)
        self._transform = matrix[:, :spliced_dim].T
        self._bias = matrix[:, spliced_dim:].sum(axis=1)  # 0 if there is no such column

    def __call__(self, features: Floats, max_count: float, weights: Doubles) -> Floats:
        """(periods, dim). Row i is from the frames up to and including `i * PERIOD`.

        `weights` is (frames,), and says how much each frame counts.
        """
        with np.errstate(all="ignore"):
            ivectors = self._extract(features, max_count, weights)
        if not np.isfinite(ivectors).all():
            raise FormatError(f"the extractor {self.folder} gave i-vectors that are not finite")
        return ivectors

    def _extract(self, features: Floats, max_count: float, weights: Doubles) -> Floats:
        prior_mean = np.zeros(self.dim)
        prior_mean[0] = self._prior_offset
        linear, quadratic = np.zeros(self.dim), np.zeros(self._quadratic_parts.shape[1])
        ivectors = np.empty((-(-len(features) // PERIOD), self.dim), np.float32)
        ivector, count = prior_mean, 0.0
        periods = self._periods(features, weights)
        for row, (more_linear, more_quadratic, more_count) in enumerate(periods):
            linear += more_linear
            quadratic += more_quadratic
            count += more_count
            # Past max_count the prior grows with the data, which is as if the data stopped growing.
            prior_scale = max(count / max_count, 1) if max_count else 1
            matrix = quadratic.take(self._unpacked)
            matrix.flat[:: self.dim + 1] += prior_scale
            ivector = _conjugate_gradients(matrix, linear + prior_scale * prior_mean, ivector)
            ivectors[row] = ivector - prior_mean
        return ivectors

    def _periods(
        self, features: Floats, weights: Doubles
    ) -> Iterator[tuple[Doubles, Doubles, float]]:
        """What frame 0, frames 1 to 10 and so on add to the two terms, and to the count."""
        if len(features) == 0:
            return
        normalized = self._cmvn(features)
        end = len(features) - (len(features) - 1) % PERIOD  # later frames are in no i-vector
        for start in range(1 - PERIOD, end, _BLOCK):
            times = np.arange(max(start, 0), min(start + _BLOCK, end))
            frames = self._project(normalized, times)
            posteriors = self._posteriors(frames) * weights[times, None]
            if not self._options["online-cmvn-iextractor"]:
                frames = self._project(features, times)
            firsts = np.flatnonzero((times % PERIOD == 1) | (times == 0))
            linear = np.add.reduceat(self._linear_terms(frames, posteriors), firsts)
            counts = np.add.reduceat(posteriors, firsts)  # (periods, Gaussians)
            yield from zip(linear, counts @ self._quadratic_parts, counts.sum(axis=1), strict=True)

    def _linear_terms(self, frames: Doubles, posteriors: Doubles) -> Doubles:
        """(frames, dim). Each Gaussian takes all its frames at once, so its map is read once."""
        terms = np.zeros((len(frames), self.dim))
        for gaussian in np.flatnonzero(posteriors.any(axis=0)):
            own = posteriors[:, gaussian].nonzero()[0]
            weighted = frames[own] * posteriors[own, gaussian, None]
            terms[own] += weighted @ self._linear_maps[gaussian]
        return terms

    def _project(self, features: Floats, times: NDArray[np.intp]) -> Doubles:
        """Splices each frame with its neighbours, repeating the edges, and applies final.mat."""
        spliced = features.take(times[:, None] + self._context, axis=0, mode="clip")
        projected: Doubles = spliced.reshape(len(times), -1) @ self._transform + self._bias
        return projected

    def _posteriors(self, frames: Doubles) -> Doubles:
        """(frames, Gaussians), scaled. All but the few likeliest Gaussians of a frame get 0."""
        loglikes = np.hstack([frames, frames**2]) @ self._gmm.weights + self._gmm.offsets
        count = min(self._options["num-gselect"], loglikes.shape[1])
        selected = np.argpartition(loglikes, -count)[:, -count:]
        best = np.take_along_axis(loglikes, selected, axis=1)
        shares = np.exp(best - best.max(axis=1, keepdims=True))
        # Kaldi prunes twice: against the likeliest Gaussian, then against the sum of those left.
        least = self._options["min-post"]
        shares[shares <= least] = 0
        shares[(shares < least * shares.sum(1, keepdims=True)) & (shares < 1)] = 0
        shares *= self._options["posterior-scale"] / shares.sum(axis=1, keepdims=True)
        posteriors: Doubles = np.zeros_like(loglikes)
        np.put_along_axis(posteriors, selected, shares, axis=1)
        return posteriors


def _conjugate_gradients(matrix: Doubles, target: Doubles, start: Doubles) -> Doubles:
    """Moves from `start` toward the solution of `matrix @ x = target`."""
    solution = start.copy()
    residual = target - matrix.dot(solution)
    direction, error = residual, residual.dot(residual)
    rounding = 1e-28 * target.dot(target)
    for _ in range(_CONJUGATE_GRADIENT_STEPS):
        if error <= rounding:
            break
        image = matrix.dot(direction)
        step = error / direction.dot(image)
        solution += step * direction
        residual = residual - step * image
        last_error, error = error, residual.dot(residual)
        direction = residual + error / last_error * direction
    return solution
