"""How words are made of phones or tokens, and which of the network's outputs say those."""

from chaincore._lexicon.characters import is_unspaced
from chaincore._lexicon.columns import ColumnFit
from chaincore._lexicon.folding import is_punctuation, other_cases
from chaincore._lexicon.lexicon import Lexicon, LexiconLike, as_lexicon
from chaincore._lexicon.lexicon_file import read_lexicon
from chaincore._lexicon.pronunciation import Pronunciation, probability_of
from chaincore._lexicon.prose import WILDCARD, ProseReader, Reading
from chaincore._lexicon.speller import Slot, Speller
from chaincore._lexicon.symbols import SPACE, Symbol, as_symbol, as_symbols, symbol_order
from chaincore._lexicon.tokens import (
    BLANK_NAMES,
    WORD_START,
    Labels,
    Piece,
    Role,
    TokenSet,
    is_silent,
    usual_boundary,
)
from chaincore._lexicon.transcripts import (
    Transcript,
    Transcripts,
    as_collection,
    map_utterances,
    split_words,
)
from chaincore._lexicon.units import ChainUnits, CtcUnits, Pair, Pdf, Unit, Units
from chaincore._lexicon.unknown_words import WordCount

__all__ = [
    "BLANK_NAMES",
    "SPACE",
    "WILDCARD",
    "WORD_START",
    "ChainUnits",
    "ColumnFit",
    "CtcUnits",
    "Labels",
    "Lexicon",
    "LexiconLike",
    "Pair",
    "Pdf",
    "Piece",
    "Pronunciation",
    "ProseReader",
    "Reading",
    "Role",
    "Slot",
    "Speller",
    "Symbol",
    "TokenSet",
    "Transcript",
    "Transcripts",
    "Unit",
    "Units",
    "WordCount",
    "as_collection",
    "as_lexicon",
    "as_symbol",
    "as_symbols",
    "is_punctuation",
    "is_silent",
    "is_unspaced",
    "map_utterances",
    "other_cases",
    "probability_of",
    "read_lexicon",
    "split_words",
    "symbol_order",
    "usual_boundary",
]
