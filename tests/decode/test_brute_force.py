"""With a wide beam, the decoder finds the best sentences of all, over all their alignments."""

import itertools
import math
import re
from functools import cache

import numpy as np
import pytest

from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler
from tests.decode.languages import (
    all_sentences,
    arpa_text,
    hot_bonus,
    logprob_with_unknown_words,
    pdf_sequences,
    random_ngrams,
    share_of_hot_bonus,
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


def check(decoder, rng, alignments, priors, phrases, *, is_ctc):
    """`priors` has each sentence's score, but for its frames, hot words and word penalties."""
    decoder.beam, decoder.max_active = math.inf, 10**9
    decoder.acoustic_scale, decoder.word_penalty = 0.8, 0.7
    sentences, paths = list(alignments), np.concatenate(list(alignments.values()))
    firsts = np.cumsum([0, *map(len, alignments.values())])[:-1]
    frames = paths.shape[1]
    fixed = np.array([priors[each] - 0.7 * len(each) for each in sentences])
    fixed += 0 if is_ctc else frames * math.log(0.5)
    outputs = rng.normal(0, 5, (6, frames, num_pdfs(decoder))).astype(np.float32)
    best_paths = np.maximum.reduceat(outputs[:, range(frames), paths].sum(2), firsts, axis=1)
    shares = [1 if is_ctc else share_of_hot_bonus(each) for each in outputs]
    bonuses = np.outer(shares, [hot_bonus(phrases, each, 0.8) for each in sentences])
    totals = 0.8 * best_paths + fixed + bonuses
    lists = decoder.nbest(outputs, n=8, hotwords=phrases)
    for scores, best, found in zip(totals, decoder(outputs, hotwords=phrases), lists, strict=True):
        expected = sorted(scores, reverse=True)[:8]
        assert [each.logprob for each in found] == pytest.approx(expected, abs=1e-3)
        assert best.logprob == pytest.approx(expected[0], abs=1e-3)
        assert len({tuple(each.words) for each in found}) == len(found)
        for words, logprob in (best, *found):  # ties may occur
            assert logprob == pytest.approx(scores[sentences.index(tuple(words))], abs=1e-3)


def num_pdfs(decoder):
    return int(re.search(r"(\d+) pdfs", repr(decoder))[1])


@pytest.mark.parametrize("order", [None, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_a_lexicons_words(case, order, tmp_path):
    graphs, lexicon, alignments = language(case)
    rng, words = np.random.default_rng([order or 0, *case.encode()]), list(lexicon)
    if order is None:
        priors = {sentence: -len(sentence) * math.log(len(lexicon)) for sentence in alignments}
        decoder = Decoder(graphs, lexicon=lexicon)
    else:  # the model lacks the last word, and that of order 2 lacks <unk> too
        ngrams = random_ngrams(rng, [*map(str, words[:-1]), *["<unk>"] * (order != 2)], order)
        priors = {each: logprob_with_unknown_words(ngrams, each, 1) for each in alignments}
        (tmp_path / "lm.arpa").write_text(arpa_text(ngrams))
        decoder = Decoder(graphs, tmp_path / "lm.arpa", lexicon=lexicon)
    a, b, *_, z = words
    for phrases in [], [(z,), (a, a, b), (a, z), (b, b)]:
        check(decoder, rng, alignments, priors, phrases, is_ctc=case.startswith("ctc"))


def cuts(text):
    """Every way to part a text into words."""
    if not text:
        return [[]]
    return [[text[:n], *rest] for n in range(1, len(text) + 1) for rest in cuts(text[n:])]


def between(mark):
    return lambda tokens: ["".join(tokens).replace(mark, " ").split()]


def anywhere(tokens):
    stretches = map(cuts, "".join(tokens).replace("sil", " ").split())
    return [list(itertools.chain(*choice)) for choice in itertools.product(*stretches)]


def tokens_of(*tokens, **options):
    return lambda: GraphCompiler.for_tokens(["<blk>", *tokens], **options)


def estimated(**options):
    return lambda: GraphCompiler.estimate(["ab ba", "ab ab"], **options)


# The graphs, and the sentences that a sequence of their tokens may say.
OPEN_CASES = {
    "ctc-boundary": (tokens_of("a", "b", "|", word_boundary="|"), between("|")),
    "ctc-sentencepiece": (tokens_of("▁a", "▁", "b", "ab"), between("▁")),
    "ctc-wordpiece": (
        tokens_of("a", "b", "##a", "##b"),
        lambda tokens: [(" " + " ".join(tokens)).replace(" ##", "").split()],
    ),
    "ctc-word-ends": (tokens_of("a", "b", "a</w>", "bb</w>"), between("</w>")),
    "ctc-unmarked": (tokens_of("a", "b"), anywhere),
    "ctc-estimated": (estimated(topology="ctc"), between("<space>")),
    "monophones": (estimated(context="monophone"), between("<space>")),
    "biphones": (estimated(), between("<space>")),
    "tied-biphones": (estimated(min_biphone_count=1), between("<space>")),
    "biphones-silence": (estimated(silence="sil"), anywhere),
}


@cache
def open_language(case):
    make_graphs, sentences_of = OPEN_CASES[case]
    graphs, alignments = make_graphs(), {}
    for tokens in all_sentences(graphs.phones, 5):
        if paths := list(pdf_sequences(graphs, tokens, 5)):
            for sentence in sentences_of(tokens):
                alignments.setdefault(tuple(sentence), []).extend(paths)
    return graphs, {sentence: np.array(paths) for sentence, paths in alignments.items()}


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("case", OPEN_CASES)
def test_any_spelling(case, order, tmp_path):
    graphs, alignments = open_language(case)
    rng = np.random.default_rng([order, *case.encode()])
    ngrams = random_ngrams(rng, ["a", "ab", "abb", "ba", *["<unk>"] * (order != 2)], order)
    (tmp_path / "lm.arpa").write_text(arpa_text(ngrams))
    decoder = Decoder(graphs, tmp_path / "lm.arpa")

    character_cost = 1.5 + (math.log(len(graphs.phones)) if OPEN_CASES[case][1] is anywhere else 0)

    def prior(sentence, hot):
        spelled = (word for word in sentence if (word,) not in ngrams and word not in hot)
        spelling = sum(character_cost * len(word) for word in spelled)
        return logprob_with_unknown_words(ngrams, sentence) - spelling

    for phrases in [], [("ba",), ("aa",), ("a", "b"), ("a", "a", "a")]:
        priors = {each: prior(each, set(itertools.chain(*phrases))) for each in alignments}
        check(decoder, rng, alignments, priors, phrases, is_ctc=case.startswith("ctc"))


@pytest.mark.parametrize("case", ["ctc-sentencepiece", "biphones"])
def test_a_list_of_words_or_none(case):
    graphs, alignments = open_language(case)
    rng, is_ctc = np.random.default_rng(0), case.startswith("ctc")
    check(Decoder(graphs), rng, alignments, dict.fromkeys(alignments, 0), [("ab",)], is_ctc=is_ctc)
    words = {"a", "ab", "bb"}
    alignments = {each: paths for each, paths in alignments.items() if words.issuperset(each)}
    priors = {each: -len(each) * math.log(3) for each in alignments}
    check(Decoder(graphs, words=sorted(words)), rng, alignments, priors, [("ab",)], is_ctc=is_ctc)
