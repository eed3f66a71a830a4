"""From audio to a network's inputs: features, CMVN and online i-vectors."""

from chaincore._frontend.cmvn import Cmvn, OnlineCmvn
from chaincore._frontend.config import Config, read_small_text
from chaincore._frontend.features import FeatureExtractor
from chaincore._frontend.ivectors import PERIOD, IvectorExtractor, ivector_options

__all__ = [
    "PERIOD",
    "Cmvn",
    "Config",
    "FeatureExtractor",
    "IvectorExtractor",
    "OnlineCmvn",
    "ivector_options",
    "read_small_text",
]
