"""Decoders: their graphs, language models and hot words, and the calls to the core's search."""

from chaincore._decoder.decoder import Decoder, graph_of, options_of
from chaincore._decoder.folder import check_savable, is_saved_decoder
from chaincore._decoder.hot_words import HotWords
from chaincore._decoder.search import (
    Hypothesis,
    SearchOptions,
    describe_probabilities,
    find_sentences,
)
from chaincore._decoder.search_graph import SearchGraph

__all__ = [
    "Decoder",
    "HotWords",
    "Hypothesis",
    "SearchGraph",
    "SearchOptions",
    "check_savable",
    "describe_probabilities",
    "find_sentences",
    "graph_of",
    "is_saved_decoder",
    "options_of",
]
