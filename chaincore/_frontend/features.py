"""MFCC and filter banks, as compute-mfcc-feats and compute-fbank-feats give them."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaincore._arrays import Floats, as_array
from chaincore._audio import RATES, resample
from chaincore._extras import import_extra
from chaincore._frontend.config import Config

# Kaldi's name of each option: its default, and its place in kaldi-native-fbank's options.
_SHARED_OPTIONS: dict[str, tuple[Any, str]] = {
    "sample-frequency": (16000.0, "frame_opts.samp_freq"),
    "frame-length": (25.0, "frame_opts.frame_length_ms"),
    "frame-shift": (10.0, "frame_opts.frame_shift_ms"),
    "preemphasis-coefficient": (0.97, "frame_opts.preemph_coeff"),
    "remove-dc-offset": (True, "frame_opts.remove_dc_offset"),
    "window-type": ("povey", "frame_opts.window_type"),
    "blackman-coeff": (0.42, "frame_opts.blackman_coeff"),
    "round-to-power-of-two": (True, "frame_opts.round_to_power_of_two"),
    "snip-edges": (True, "frame_opts.snip_edges"),
    "num-mel-bins": (23, "mel_opts.num_bins"),
    "low-freq": (20.0, "mel_opts.low_freq"),
    "high-freq": (0.0, "mel_opts.high_freq"),
    "energy-floor": (0.0, "energy_floor"),
    "raw-energy": (True, "raw_energy"),
    "htk-compat": (False, "htk_compat"),
}
_MFCC_OPTIONS = _SHARED_OPTIONS | {
    "use-energy": (True, "use_energy"),
    "num-ceps": (13, "num_ceps"),
    "cepstral-lifter": (22.0, "cepstral_lifter"),
}
_FBANK_OPTIONS = _SHARED_OPTIONS | {
    "use-energy": (False, "use_energy"),
    "use-log-fbank": (True, "use_log_fbank"),
    "use-power": (True, "use_power"),
}
_OWN_OPTIONS = {"dither": 1.0, "subtract-mean": False}  # applied here, and not by the library
# The VTLN cutoffs matter only with --vtln-warp, which is refused.
_IDLE_OPTIONS = (
    *("allow-downsample", "allow-upsample", "max-feature-vectors", "min-duration"),
    *("vtln-low", "vtln-high", "debug-mel", "channel", "verbose", "print-args"),
)
_WINDOWS = ("povey", "hamming", "hanning", "sine", "rectangular", "blackman")

_LARGEST = {
    "dither": 32768,
    "preemphasis-coefficient": 1,
    "blackman-coeff": 1,
    "cepstral-lifter": 1e6,
    "energy-floor": 1e30,
}
_LONGEST_WINDOW = 1 << 16  # samples
_MOST_BINS = 1024
_FULL_SCALE = 32768  # Kaldi's samples are on the scale of int16
_LOUDEST = 16  # resampling and decoders overshoot 1 a little, and int16's scale by far
_BLOCK = 1 << 16  # samples


class FeatureExtractor:
    """The features of one config. Threads can share it."""

    def __init__(self, config: Config, *, is_fbank: bool) -> None:
        self.config, self.is_fbank = config, is_fbank
        self._table = _FBANK_OPTIONS if is_fbank else _MFCC_OPTIONS
        defaults = {name: default for name, (default, _) in self._table.items()}
        self._options = options = config.values(defaults | _OWN_OPTIONS, _IDLE_OPTIONS)
        self.sample_rate: float = options["sample-frequency"]
        # kaldi-native-fbank ends the process on an option that it cannot use.
        self._check_frames()
        self._check_bins()
        self.frame_shift = self._samples_in("frame-shift") / self.sample_rate
        self.dim: int = (
            options["num-mel-bins"] + options["use-energy"] if is_fbank else options["num-ceps"]
        )

    def __call__(self, samples: ArrayLike, sample_rate: float) -> Floats:
        """(frames, dim)."""
        wave = resample(_as_waveform(samples), sample_rate, self.sample_rate)
        # A model has never seen digital silence, nor a band that resampling left empty: the dither
        # filled both. Of NumPy's generators, only this one keeps its numbers in every release.
        noise, dither = np.random.RandomState(0), self._options["dither"]
        blocks, done = [np.empty((0, self.dim), np.float32)], 0
        computer = self._new_computer()
        for start in range(0, len(wave), _BLOCK):
            block = wave[start : start + _BLOCK]
            dithered = noise.normal(block, dither) if dither else block
            computer.accept_waveform(self.sample_rate, dithered.tolist())
            if start + _BLOCK >= len(wave):
                computer.input_finished()
            if frames := range(done, computer.num_frames_ready):
                blocks.append(np.array([computer.get_frame(frame) for frame in frames]))
                computer.pop(len(frames))
                done += len(frames)
        features = np.concatenate(blocks)
        if self._options["subtract-mean"] and done:
            features -= features.mean(axis=0, dtype=np.float64)
        return features

    def is_digital_silence(self, features: Floats) -> NDArray[np.bool_]:
        """(frames,): whether a frame is like those of zeros, which hold only the dither."""
        mean, deviation = self._silence
        is_near: NDArray[np.bool_] = np.square((features - mean) / deviation).mean(axis=1) < 3
        return is_near

    @cached_property
    def _silence(self) -> tuple[Floats, Floats]:
        count = self._samples_in("frame-length") + 100 * self._samples_in("frame-shift")
        features = self(np.zeros(count, np.int16), self.sample_rate)
        return features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)

    def _new_computer(self) -> Any:
        library = import_extra("kaldi_native_fbank", extra="audio")
        options = library.FbankOptions() if self.is_fbank else library.MfccOptions()
        options.frame_opts.dither = 0
        for name, (_, place) in self._table.items():
            group, _, attribute = place.rpartition(".")
            setattr(getattr(options, group) if group else options, attribute, self._options[name])
        return library.OnlineFbank(options) if self.is_fbank else library.OnlineMfcc(options)

    def _samples_in(self, option: str) -> int:
        """Rounded down, with Kaldi's own order of operations."""
        milliseconds = float(np.float32(min(abs(self._options[option]), 1e9)))
        return int(self.sample_rate * 0.001 * math.copysign(milliseconds, self._options[option]))

    def _fft_size(self) -> int:
        length = self._samples_in("frame-length")
        return 1 << (length - 1).bit_length() if self._options["round-to-power-of-two"] else length

    def _check_frames(self) -> None:
        options, require = self._options, self.config.require
        require(
            RATES[0] <= self.sample_rate <= RATES[1],
            f"--sample-frequency must be {RATES[0]} to {RATES[1]} Hz",
        )
        for name, least in ("frame-length", 2), ("frame-shift", 1):
            require(
                least <= self._samples_in(name) <= _LONGEST_WINDOW,
                f"--{name} is in ms, and must come to {least} to {_LONGEST_WINDOW} samples",
            )
        require(self._fft_size() % 2 == 0, "--round-to-power-of-two=false needs an even window")
        require(options["window-type"] in _WINDOWS, f"--window-type must be one of {_WINDOWS}")
        for name, most in _LARGEST.items():
            require(0 <= options.get(name, 0) <= most, f"--{name} must be 0 to {most:g}")

    def _check_bins(self) -> None:
        options, require = self._options, self.config.require
        bins, nyquist = options["num-mel-bins"], self.sample_rate / 2
        require(3 <= bins <= _MOST_BINS, f"--num-mel-bins must be 3 to {_MOST_BINS}")
        require(1 <= options.get("num-ceps", 1) <= bins, "--num-ceps must be 1 to --num-mel-bins")
        low, high = options["low-freq"], options["high-freq"]
        high = high if high > 0 else nyquist + high
        require(
            0 <= low < high <= nyquist,
            f"--low-freq and --high-freq must give a band within 0 to {nyquist:g} Hz",
        )
        edges = np.linspace(_mel(low), _mel(high), bins + 2)
        lines = _mel(np.linspace(0, nyquist, self._fft_size() // 2, endpoint=False))
        margin = 1e-3  # the library rounds to float32
        inside = np.searchsorted(lines, edges[2:] - margin) - np.searchsorted(
            lines, edges[:-2] + margin
        )
        require(inside.min() > 0, "--num-mel-bins is so large that a bin holds no frequency")


def _mel(frequency: Any) -> Any:
    return 1127 * np.log1p(frequency / 700)


def _as_waveform(samples: ArrayLike) -> Floats:
    """One channel of float32, on the scale of int16."""
    wave = as_array(samples)
    if wave.ndim == 2 and 1 in wave.shape:
        wave = wave.reshape(-1)
    is_int16 = wave.dtype.kind == "i" and wave.dtype.itemsize == 2
    if not is_int16 and wave.dtype.kind != "f":
        given = "bytes; use np.frombuffer(data, np.int16)" if wave.dtype.kind == "S" else wave.dtype
        raise TypeError(f"samples must be int16, or floats in [-1, 1], not {given}")
    if wave.ndim != 1:
        raise ValueError(
            f"samples must be mono, of the shape (samples,), not {wave.shape}; "
            "of stereo audio, pass one channel or the channels' mean"
        )
    if is_int16:
        return wave.astype(np.float32)
    peak = np.maximum(wave.max(initial=0), -wave.min(initial=0))
    if not np.isfinite(peak):
        raise ValueError("samples must be finite, but some are NaN or infinite")
    if peak > _LOUDEST:
        raise ValueError(
            f"samples that are floats must be in [-1, 1], but these reach {peak:g}; "
            f"if they are on the scale of int16, divide them by {_FULL_SCALE}"
        )
    scaled: Floats = np.multiply(wave, _FULL_SCALE, dtype=np.float32)
    return scaled
