"""A trained Kaldi or Vosk model, run from audio."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chaincore._arrays import Floats, as_float32
from chaincore._errors import FormatError
from chaincore._frontend import PERIOD, Cmvn, FeatureExtractor, IvectorExtractor
from chaincore._model import assembly
from chaincore._model.folder import ModelFolder
from chaincore._nnet3 import read_nnet, read_transition_model, stored_model
from chaincore._pickling import PicklesAsArguments
from chaincore._tables import choose_head, xent_head

_Path = str | os.PathLike[str]

# A recurrent layer starts afresh in each chunk, so recipes give it frames to settle in. At the
# utterance's edges there are none to give.
_RECURRENT_CHUNKS: dict[str, Any] = {
    "frames_per_chunk": 150,
    "extra_left_context": 50,
    "extra_right_context": 50,
    "extra_left_context_initial": 0,
    "extra_right_context_final": 0,
}
_LEAST_PRIOR = 1e-20
# Vosk all but leaves out of an i-vector what its search takes for silence. That matters for digital
# silence, which is unlike any speaker's, and which can be told without a search. A model in Kaldi's
# layout suffers from it just as much.
_SILENCE_WEIGHT = 1e-3


class FrontEnd(NamedTuple):
    features: FeatureExtractor
    cmvn: Cmvn | None
    extractor: IvectorExtractor | None


class ChainModel(PicklesAsArguments):
    """A Kaldi or Vosk model with its features, CMVN and i-vectors. `ChainModel.load` makes one.

    Audio needs the extra `audio`. Threads can share a model. It pickles as the paths that it was
    loaded from, so a worker process reads the same files again.

    Attributes:
        nnet: The network, as `read_nnet` gives it.
        transition_model: The model's `TransitionModel`.
        frame_shift: The seconds from one output frame to the next, usually 0.03.
        frame_subsampling_factor: The frames of features to each output frame, usually 3.

    Example:
        ```py
        model = ChainModel.load("vosk-model-en-us")
        nnet_output = model.outputs(*DataFolder.from_audio("speech.mp3")["speech"])
        ```
    """

    def __init__(
        self, folder: _Path, *, extractor: _Path | None = None, mfcc_config: _Path | None = None
    ) -> None:
        self._paths = {
            "folder": _absolute(folder),
            "extractor": _absolute(extractor),
            "mfcc_config": _absolute(mfcc_config),
        }
        self._folder = found = ModelFolder.find(folder)
        self.transition_model = read_transition_model(found.model)
        self.nnet = read_nnet(found.model)
        self._head = choose_head(self.nnet.output_dims, "output")
        dims = self.nnet.input_dims
        if "input" not in dims or self._head not in self.nnet.output_dims:
            raise ValueError(f"{found.model} must have the nodes 'input' and 'output'")

        self._features = assembly.find_features(found, dims["input"], self._paths["mfcc_config"])
        self._cmvn = assembly.find_cmvn(found, dims["input"])
        self._extractor = None
        if "ivector" in dims:
            self._extractor = assembly.find_extractor(
                found, dims["input"], dims["ivector"], self._paths["extractor"]
            )
        # Only a model that was trained with cross-entropy has priors.
        acoustic = stored_model(self.nnet).acoustic
        priors = np.asarray(acoustic.priors if acoustic else [], np.float32)
        self._log_priors = np.log(np.maximum(priors, np.float32(_LEAST_PRIOR)))
        if len(priors) not in (0, pdfs := self.nnet.output_dims[self._head]):
            raise FormatError(f"{found.model} has {pdfs} outputs, but {len(priors)} priors")
        is_chain = len(priors) == 0
        self.frame_subsampling_factor = assembly.find_subsampling(found, is_chain=is_chain)
        self.frame_shift = round(self._features.frame_shift * self.frame_subsampling_factor, 12)

    @classmethod
    def load(
        cls, folder: _Path, *, extractor: _Path | None = None, mfcc_config: _Path | None = None
    ) -> "ChainModel":
        """Reads a model in the layout of Vosk, of a Kaldi recipe, or of Kaldi's online decoding.

        Args:
            folder: The folder that holds `final.mdl` or `am/final.mdl`, or the top folder of a
                recipe with one chain model, or the model's file. No tree is needed.
            extractor: The i-vector extractor's folder, if it is not found from `folder`.
            mfcc_config: The features' config, if it is not found from `folder`. It may also be a
                config of filter banks, such as `fbank.conf`.

        Returns:
            The model, with its network, its features' config and any extractor.

        Raises:
            FileNotFoundError: If the model, its features' config or its extractor is missing.
            FormatError: If a file is damaged, the files do not fit each other, or the model takes
                pitch or PLP features.
        """
        return cls(folder, extractor=extractor, mfcc_config=mfcc_config)

    def features(self, samples: ArrayLike, sample_rate: float) -> Floats:
        """Computes MFCC or filter banks as Kaldi does with the model's config.

        The config's dither is added after resampling, from a fixed seed, so every run is the same.

        Args:
            samples: (samples,) of one channel, as int16 or as floats in [-1, 1].
            sample_rate: In Hz. The audio is resampled if the model has another rate.

        Returns:
            (frames, dim) float32, before any CMVN. Audio shorter than one frame gives no rows.

        Raises:
            ValueError: If the audio has several channels, or floats far outside [-1, 1].
            TypeError: If the samples are of another type.
        """
        return self._features(samples, sample_rate)

    def apply_cmvn(self, features: ArrayLike) -> Floats:
        """Normalizes features as the network expects them. Most models leave them as they are.

        Where Kaldi would use the statistics of a speaker, those of this utterance are used.

        Args:
            features: (frames, dim), as `features` gives them.

        Returns:
            (frames, dim) float32.
        """
        checked = self._as_features(features)
        return checked if self._cmvn is None else self._cmvn(checked)

    def ivectors(self, features: ArrayLike, *, max_count: float | None = None) -> Floats:
        """Computes online i-vectors as `ivector-extract-online2` does for a new speaker.

        As in Vosk, though, frames of digital silence hardly count.

        Args:
            features: (frames, dim), as `features` gives them.
            max_count: If positive, the i-vector stops growing surer after 10 times this many
                frames. By default that of the model's `ivector_extractor.conf`, or else Vosk's 100.

        Returns:
            (ceil(frames / 10), dim) float32. Row i comes from the frames up to `10 * i`.

        Raises:
            ValueError: If the model takes no i-vectors, or the features have another size.
        """
        if self._extractor is None:
            raise ValueError(f"{self._folder.model} takes no i-vectors")
        max_count = self._extractor.max_count if max_count is None else max_count
        if not 0 <= max_count < math.inf:
            raise ValueError(f"max_count must be 0 or more, not {max_count}")
        matrix = self._as_features(features)
        weights = np.where(self._features.is_digital_silence(matrix), _SILENCE_WEIGHT, 1.0)
        return self._extractor(matrix, max_count, weights)

    def outputs(self, samples: ArrayLike, sample_rate: float) -> Floats:
        """Runs the model on audio, as `nnet3-compute` does with online i-vectors.

        This is `nnet.compute(apply_cmvn(features), ivectors(features))`, subsampled. A recurrent
        network gets chunks of 150 frames, with 50 frames of extra context where two chunks meet.
        If the model has priors, which a chain model has not, they are taken out as decoders do.

        Args:
            samples: (samples,) of one channel, as int16 or as floats in [-1, 1].
            sample_rate: In Hz. The audio is resampled if the model has another rate.

        Returns:
            (frames, pdfs) float32, a frame every `frame_shift` seconds. Audio shorter than one
            frame of features gives no rows.

        Raises:
            ValueError: If the audio has several channels, or floats far outside [-1, 1].
            TypeError: If the samples are of another type.
        """
        [outputs] = self._compute(samples, sample_rate, [self._head])
        return outputs - self._log_priors if len(self._log_priors) else outputs

    def _compute(self, samples: ArrayLike, sample_rate: float, names: list[str]) -> list[Floats]:
        features = self.features(samples, sample_rate)
        if len(features) == 0:
            return [np.empty((0, self.nnet.output_dims[name]), np.float32) for name in names]
        inputs = self.apply_cmvn(features), self.ivectors(features) if self._extractor else None
        chunks = _RECURRENT_CHUNKS if self.nnet.is_recurrent else {}
        return [
            self.nnet.compute(
                *inputs,
                output=name,
                ivector_period=PERIOD,
                frame_subsampling_factor=self.frame_subsampling_factor,
                **chunks,
            )
            for name in names
        ]

    def _as_features(self, features: ArrayLike) -> Floats:
        matrix = as_float32(features)
        if matrix.ndim != 2 or matrix.shape[1] != self._features.dim:
            raise ValueError(
                f"features must have the shape (frames, {self._features.dim}), not {matrix.shape}"
            )
        if not np.isfinite(matrix).all():
            raise ValueError("features must be finite, but some are NaN or infinite")
        return matrix

    def __repr__(self) -> str:
        return f"<ChainModel {self._folder.model}>"

    def _arguments(self) -> dict[str, Any]:
        return {name: path and str(path) for name, path in self._paths.items()}


def front_end_of(model: ChainModel) -> FrontEnd:
    return FrontEnd(model._features, model._cmvn, model._extractor)


def training_outputs(
    model: ChainModel, samples: ArrayLike, sample_rate: float, *, with_xent: bool
) -> list[Floats]:
    """What the objective takes: the main output with its priors left in, and perhaps xent's."""
    xent = [xent_head(model.nnet.output_dims, model._head)] if with_xent else []
    return model._compute(samples, sample_rate, [model._head, *xent])


def _absolute(path: _Path | None) -> Path | None:
    return None if path is None else Path(path).absolute()
