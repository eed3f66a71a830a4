"""The beam search over one utterance, which kaldi-decoder does."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from chaincore._arrays import INT32_MAX, Floats
from chaincore._checks import as_integer
from chaincore._extras import import_extra
from chaincore._fst import kaldifst
from chaincore._lexicon import Symbol
from chaincore._pickling import pickles_with_version
from chaincore.decode._search_graph import SearchGraph

kaldi_decoder = import_extra("kaldi_decoder", extra="decode")

_MIN_ACTIVE = 20  # so many states are kept whatever the beam, as in Kaldi
_FRAMES_A_CALL = 256
NO_FINAL_STATE = "reached no final state"
NOT_FINITE = "has NaN or infinity in its outputs"


@pickles_with_version
class Hypothesis(NamedTuple):
    """The best sentence for one utterance.

    Attributes:
        words: the words in order, as the lexicon has them.
        logprob: the best path's score in natural logs: its outputs times `acoustic_scale`, plus
            the log-probabilities of its words, pronunciations and transitions. It is `-inf` if
            the search reached no final state; `words` are then those of the best unfinished path.
    """

    words: list[Symbol]
    logprob: float


@dataclass(frozen=True)
class SearchOptions:
    beam: float = 15.0
    max_active: int = 7000
    acoustic_scale: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.beam, Real) and float(self.beam) > 0):
            raise ValueError(f"beam must be a number above 0, not {self.beam!r}")
        if not (isinstance(scale := self.acoustic_scale, Real) and 0 < float(scale) < math.inf):
            raise ValueError(f"acoustic_scale must be a finite number above 0, not {scale!r}")
        vars(self).update(  # plain numbers, which JSON can hold
            beam=float(self.beam),
            max_active=as_integer("max_active", self.max_active, least=2),
            acoustic_scale=float(scale),
        )


def search(graph: SearchGraph, options: SearchOptions, output: Floats) -> tuple[Hypothesis, str]:
    """The best sentence for (frames, pdfs) outputs, and what went wrong, if anything."""
    if output.shape[1] != graph.num_pdfs:
        raise ValueError(
            f"nnet_output has {output.shape[1]} columns, but the decoder has {graph.num_pdfs} pdfs"
        )
    if options.acoustic_scale != 1:
        with np.errstate(over="ignore"):
            output = output * np.float32(options.acoustic_scale)
    if not output.max(initial=0) < math.inf:  # -inf only rules a pdf out
        return Hypothesis([], -math.inf), NOT_FINITE

    max_active = min(options.max_active, INT32_MAX)
    limits = kaldi_decoder.FasterDecoderOptions(
        options.beam, max_active, min_active=min(_MIN_ACTIVE, max_active - 1)
    )
    decoder = kaldi_decoder.FasterDecoder(graph.fst, limits)
    decoder.init_decoding()
    # Python hears Ctrl-C only between calls, and a call copies its frames.
    for first in range(0, len(output), _FRAMES_A_CALL):
        frames = kaldi_decoder.DecodableCtc(output[first : first + _FRAMES_A_CALL], first)
        decoder.advance_decoding(frames)

    _, path = decoder.get_best_path()
    _, _, labels, cost = kaldifst.get_linear_symbol_sequence(path)
    if not decoder.reached_final():
        return Hypothesis(graph.words_of(labels), -math.inf), NO_FINAL_STATE
    return Hypothesis(graph.words_of(labels), -(cost.value1 + cost.value2)), ""
