"""From a network's outputs to words, with a lexicon and a language model."""

from chaincore._decoder import Decoder, Hypothesis
from chaincore._pickling import publish as _publish

__all__ = ["Decoder", "Hypothesis"]
_publish(globals())
