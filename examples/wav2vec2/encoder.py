"""A frozen wav2vec2 encoder. It costs far more than the head, so its features are kept on disk."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr
import torch

SAMPLE_RATE = 16_000


class Encoder:
    """The first `layers` layers of a Hugging Face model."""

    def __init__(self, name: str, layers: int, cache: Path, device: str) -> None:
        self.name, self.layers, self.cache, self.device = name, layers, cache, device
        cache.mkdir(parents=True, exist_ok=True)

    def features_file(self, samples: np.ndarray, sample_rate: int) -> Path:
        """A `.npy` file of (frames, dim) float16, with 50 frames a second."""
        samples = soxr.resample(samples, sample_rate, SAMPLE_RATE)
        digest = hashlib.sha256(f"{self.name} {self.layers} ".encode() + samples.tobytes())
        path = self.cache / f"{digest.hexdigest()}.npy"
        if not path.exists():
            draft = path.with_suffix(".part.npy")
            np.save(draft, self._encode(samples))
            draft.replace(path)
        return path

    @torch.no_grad()
    def _encode(self, samples: np.ndarray) -> np.ndarray:
        extractor, model = self._pretrained
        inputs = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return model(**inputs.to(self.device)).last_hidden_state[0].half().cpu().numpy()

    @cached_property
    def _pretrained(self):
        import transformers  # slow, and not needed once the features are cached

        model = transformers.AutoModel.from_pretrained(self.name)
        model.encoder.layers = model.encoder.layers[: self.layers]
        extractor = transformers.AutoFeatureExtractor.from_pretrained(self.name)
        return extractor, model.eval().to(self.device)
