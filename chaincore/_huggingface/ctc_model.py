"""Runs a CTC model on audio of any length."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from chaincore._arrays import Floats
from chaincore._audio import resample
from chaincore._errors import FormatError
from chaincore._extras import import_extra
from chaincore._files import note_inputs, refuse_unreadable
from chaincore._huggingface.folder import WEIGHTS, check_is_ctc, import_transformers

# Attention's memory grows with the square of the length, so the network hears a window at a time,
# with some context on either side whose outputs are dropped.
_WINDOW_SECONDS, _CONTEXT_SECONDS = 20, 2
_SHORTEST_SECONDS = 0.1  # less is padded, since a convolution refuses it
_PROBE_SECONDS = 0.96  # a whole number of frames at any usual rate


class CtcModel:
    """It has the `outputs` and `frame_shift` of a `ChainModel`, and pickles as its path."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._process = folder.absolute(), os.getpid()
        self._extractor, self._network = _load(folder)
        self._rate: int = self._extractor.sampling_rate
        # Configs give the stride in different ways, or not at all, so it is measured.
        probe = round(_PROBE_SECONDS * self._rate)
        fewer, more = (len(self._run(np.zeros(n, np.float32))) for n in (probe, 2 * probe))
        self._samples_a_frame = round(probe / (more - fewer))
        self.frame_shift = self._samples_a_frame / self._rate

    def outputs(self, samples: Floats, sample_rate: int) -> Floats:
        """(frames, tokens) log-probabilities, for samples in [-1, 1]."""
        if len(samples) == 0:
            raise ValueError("the audio is empty")
        samples = resample(samples, sample_rate, self._rate)
        samples = np.pad(samples, (0, max(round(_SHORTEST_SECONDS * self._rate) - len(samples), 0)))
        return np.concatenate(list(self._windows(samples)))

    def _windows(self, samples: Floats) -> Iterator[Floats]:
        step = self._samples_a_frame
        window, context = (round(s / self.frame_shift) for s in (_WINDOW_SECONDS, _CONTEXT_SECONDS))
        for start in range(0, max(len(samples) // step, 1), window):
            first, end = max(start - context, 0), (start + window + context) * step
            rows = self._run(samples[first * step : end])[start - first :]
            if end >= len(samples):
                yield rows
                return
            yield rows[:window]

    def _run(self, samples: Floats) -> Floats:
        torch = import_extra("torch", extra="transformers")
        if os.getpid() != self._process:
            torch.set_num_threads(1)  # a forked worker would wait for its parent's threads for ever
        inputs = self._extractor(samples, sampling_rate=self._rate, return_tensors="pt")
        with torch.inference_mode():
            log_probs: Floats = self._network(**inputs).logits[0].log_softmax(-1).numpy()
        return log_probs

    def __reduce__(self) -> tuple[Any, ...]:
        return CtcModel, (self._folder,)


def _load(folder: Path) -> tuple[Any, Any]:
    """The feature extractor and the network, in float32. Code in the folder is never run."""
    check_is_ctc(folder, str(folder))
    weights = next(filter(None, (list(folder.glob(names)) for names in WEIGHTS)), [])
    note_inputs(weights)
    for path in weights:
        with path.open("rb") as file:
            refuse_unreadable(file.peek(), path)
    transformers = import_transformers()
    with _quiet(transformers.logging):
        extractor = transformers.AutoFeatureExtractor.from_pretrained(
            folder, trust_remote_code=False
        )
        try:
            network, loading = transformers.AutoModelForCTC.from_pretrained(
                folder, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # safetensors and pickle have errors of their own
            raise FormatError(f"the weights in {folder} cannot be read: {error}") from None
    # Transformers fills what is missing with random numbers. Only training uses the mask.
    if missing := sorted(key for key in loading["missing_keys"] if "masked_spec" not in key):
        raise FormatError(f"{folder} was not trained for CTC: it has no weights for {missing[0]}")
    return extractor, network.float().eval()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
