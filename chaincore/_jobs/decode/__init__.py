"""The work of `chaincore decode`."""

from chaincore._jobs.decode.report import Destinations
from chaincore._jobs.decode.run import DecodeJob
from chaincore._jobs.decode.source import DecoderSource

__all__ = ["DecodeJob", "DecoderSource", "Destinations"]
