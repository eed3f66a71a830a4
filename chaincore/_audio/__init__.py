"""Recordings, and the data folders that list them."""

from chaincore._audio.data_folder import DataFolder, averaged_channels, span_of
from chaincore._audio.resampling import RATES, resample
from chaincore._audio.segments import Span

__all__ = ["RATES", "DataFolder", "Span", "averaged_channels", "resample", "span_of"]
