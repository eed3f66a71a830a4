"""Cepstral mean and variance normalization, over an utterance or over a sliding window."""

from pathlib import Path

import numpy as np

from chaincore._arrays import Floats
from chaincore._errors import FormatError
from chaincore._frontend.config import Config
from chaincore._frontend.extractor_files import Doubles, read_finite_matrix

_OPTIONS = {"norm-means": True, "norm-vars": False, "skip-dims": ""}
_ONLINE_OPTIONS = {**_OPTIONS, "cmn-window": 600, "global-frames": 200}
_LEAST_VARIANCE = 1e-20
_LONGEST_WINDOW = 2**31 - 1


class Cmvn:
    """As apply-cmvn, with the statistics of the utterance itself."""

    _defaults = _OPTIONS
    description = "over each utterance"

    def __init__(self, config: Config, dim: int) -> None:
        self._options = options = config.values(self._defaults, ("speaker-frames", "config"))
        self.is_idle = not options["norm-means"]
        config.require(
            options["norm-means"] or not options["norm-vars"], "--norm-vars needs --norm-means"
        )
        skipped = str(options["skip-dims"]).split(":") if options["skip-dims"] else []
        config.require(
            set(skipped) <= set(map(str, range(dim))), f"--skip-dims must be like 0:1, below {dim}"
        )
        self._skipped = list(map(int, skipped))

    def __call__(self, features: Floats) -> Floats:
        if self.is_idle or len(features) == 0:
            return features
        mean = self._average(features.astype(np.float64), power=1)
        normalized = features - mean
        if self._options["norm-vars"]:
            variance = self._average(np.square(features, dtype=np.float64), power=2) - mean**2
            normalized /= np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
        normalized[:, self._skipped] = features[:, self._skipped]
        return normalized.astype(np.float32)

    def _average(self, values: Doubles, power: int) -> Doubles:
        """The average that applies at each frame, of the features to this power."""
        average: Doubles = values.mean(axis=0)
        return average


class OnlineCmvn(Cmvn):
    """As apply-cmvn-online: over the last frames, filled up at first from the training data."""

    _defaults = _ONLINE_OPTIONS
    description = "online"

    def __init__(self, config: Config, dim: int, global_stats: Path) -> None:
        super().__init__(config, dim)
        self._window: int = config.get("cmn-window", _ONLINE_OPTIONS["cmn-window"])
        self._global_frames: int = config.get("global-frames", _ONLINE_OPTIONS["global-frames"])
        config.require(
            1 <= self._window <= _LONGEST_WINDOW and 0 <= self._global_frames <= self._window,
            "--cmn-window must be positive, and --global-frames from 0 to that",
        )
        # The rows are the sums of the features and of their squares. The count ends the first.
        stats = read_finite_matrix(global_stats)
        if stats.shape != (2, dim + 1):
            raise FormatError(
                f"{global_stats} has the shape {stats.shape}, but features of {dim} dimensions "
                f"need {(2, dim + 1)}; the features' config may be the wrong one"
            )
        if stats[0, -1] < 1:
            raise FormatError(f"{global_stats} must have a count of 1 or more")
        self._global_averages = stats[:, :-1] / stats[0, -1]

    def _average(self, values: Doubles, power: int) -> Doubles:
        sums = np.cumsum(values, axis=0)
        sums[self._window :] -= sums[: -self._window].copy()
        seen = np.minimum(np.arange(1, len(values) + 1), self._window)[:, None]
        borrowed = np.minimum(self._window - seen, self._global_frames)
        average: Doubles = (sums + borrowed * self._global_averages[power - 1]) / (seen + borrowed)
        return average
