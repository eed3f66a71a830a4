"""With a wide beam, the decoder finds the best of all the sentences over all their alignments."""

import math
from functools import cache

import numpy as np
import pytest

from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler
from tests.decode.languages import (
    all_sentences,
    arpa_text,
    pdf_sequences,
    random_ngrams,
    sentence_logprob,
    ways_of_saying,
)

FRAMES = 7  # too few for four words of two phones
# Homophones, a prefix, a word with two pronunciations, and a phone that follows itself.
PHONES = {"to": ["t u"], "two": ["t u"], "tool": ["t u l"], "lull": ["l l", "u l t"]}
SILENT_WORDS = {"pause": ["sil sil"], "hush": ["sil t"], "to": ["t u"], "toot": ["t u sil"]}
PIECES = {"aa": ["▁a a"], "aab": ["▁a a b", "▁aa b"], "bb": ["▁b b"], "bbb": ["▁b b b"]}
IDS = {7: [[1, 2]], 8: [[1, 2, 2]], 9: [[3, 1]]}
SPELLED = ["ab", "abb", "ba"]
CASES = {
    "monophones": (PHONES, {"context": "monophone"}),
    "monophones-silence": (PHONES, {"context": "monophone", "silence": "sil"}),
    "biphones": (PHONES, {}),
    "biphones-silence": (PHONES, {"silence": "sil"}),
    "tied-biphones": (PHONES, {"silence": "sil", "min_biphone_count": 1}),
    "words-like-silence": (SILENT_WORDS, {"silence": "sil"}),
    "ctc": (PHONES, {"topology": "ctc"}),
    "ctc-silence": (PHONES, {"topology": "ctc", "silence": "sil"}),
    "ctc-pieces": (PIECES, {"topology": "ctc"}),
    "ctc-ids": (IDS, {"topology": "ctc"}),
    "ctc-ids-last-blank": (IDS, {"topology": "ctc", "blank": 4}),
    "ctc-characters": (SPELLED, {"topology": "ctc"}),
    "chain-characters": (SPELLED, {}),
    "chain-characters-silence": (SPELLED, {"silence": "sil"}),
}


@cache
def language(case):
    """The graphs, a lexicon, and {sentence: all its alignments, (paths, frames)}."""
    vocabulary, options = CASES[case]
    words = list(vocabulary)
    training = [words, words[:1] * 2]  # it lacks many pairs of phones
    if vocabulary is SPELLED:
        graphs = GraphCompiler.estimate(map(" ".join, training), **options)
        lexicon = {word: [list(word)] for word in words}
    else:
        graphs = GraphCompiler.estimate(training, vocabulary, **options)
        lexicon = {
            word: [way.split() if isinstance(way, str) else way for way in ways]
            for word, ways in vocabulary.items()
        }
    space = "<space>" if "<space>" in graphs.phones else None
    alignments = {}
    for sentence in all_sentences(words, 3):
        ways = ways_of_saying(sentence, lexicon, options.get("silence"), space)
        if paths := [path for way in ways for path in pdf_sequences(graphs, way, FRAMES)]:
            alignments[sentence] = np.array(paths)
    return graphs, lexicon, alignments


@pytest.mark.parametrize("order", [None, 1, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_the_best_sentence_is_found(case, order, tmp_path):
    graphs, lexicon, alignments = language(case)
    rng = np.random.default_rng([order or 0, *case.encode()])
    if order is None:
        priors = {sentence: -len(sentence) * math.log(len(lexicon)) for sentence in alignments}
        decoder = Decoder(graphs, lexicon=lexicon)
    else:
        ngrams = random_ngrams(rng, list(map(str, lexicon)), order)
        priors = {sentence: sentence_logprob(ngrams, sentence) for sentence in alignments}
        (tmp_path / "lm.arpa").write_text(arpa_text(ngrams))
        decoder = Decoder(graphs, tmp_path / "lm.arpa")
    decoder.beam, decoder.acoustic_scale = 1000, 0.8

    outputs = rng.normal(0, 5, (20, FRAMES, graphs.num_pdfs)).astype(np.float32)
    transitions = 0 if case.startswith("ctc") else FRAMES * math.log(0.5)
    for output, hypothesis in zip(outputs, decoder(outputs), strict=True):
        scores = {
            sentence: 0.8 * output[range(FRAMES), paths].sum(1).max() + priors[sentence]
            for sentence, paths in alignments.items()
        }
        best = max(scores.values())
        assert hypothesis.logprob == pytest.approx(best + transitions, abs=1e-3)
        assert scores[tuple(hypothesis.words)] == pytest.approx(best, abs=1e-3)  # ties may occur
