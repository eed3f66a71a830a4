"""From a network's outputs to words, with a lexicon and a language model."""

from chaincore._pickling import publish as _publish
from chaincore.decode._decoder import Decoder
from chaincore.decode._decoder import graph_of as graph_of
from chaincore.decode._decoder import options_of as options_of
from chaincore.decode._folder import check_savable as check_savable
from chaincore.decode._folder import is_saved_decoder as is_saved_decoder
from chaincore.decode._hot_words import HotWords as HotWords
from chaincore.decode._search import Hypothesis
from chaincore.decode._search import SearchOptions as SearchOptions
from chaincore.decode._search import search as search
from chaincore.decode._search_graph import SearchGraph as SearchGraph

__all__ = ["Decoder", "Hypothesis"]  # the other names are for the command
_publish(globals())
