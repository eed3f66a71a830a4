"""ARPA files as they come: whole or damaged, and with words that the lexicon lacks."""

import bz2
import gzip
import lzma
import math

import numpy as np
import pytest

import chaincore as cc
from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler
from tests.decode.languages import (
    ARPA,
    LEXICON,
    LOGPROB_OF_THE_CAT_SAT,
    all_sentences,
    arpa_text,
    cat_graphs,
    random_ngrams,
    saying,
    sentence_logprob,
)

GRAPHS = cat_graphs()


@pytest.fixture
def decode(tmp_path, capfd):
    def with_model(contents, phones="DH AH K AE T S AE T", **options):
        path = tmp_path / "lm.arpa"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Decoder(GRAPHS, path, **options)(saying(GRAPHS, phones)[None])[0]

    yield with_model
    assert capfd.readouterr() == ("", "")


def with_unigrams(*words):
    lines = "".join(f"-2\t{word}\n" for word in words)
    return ARPA.replace("1=6", f"1={6 + len(words)}").replace("-0.9\tat\n", "-0.9\tat\n" + lines)


SAME_MODEL = {
    "plain": ARPA,
    "gzipped": gzip.compress(ARPA.encode()),
    "crlf": ARPA.replace("\n", "\r\n"),
    "bom": "\ufeff" + ARPA,
    "spaces": ARPA.replace("\t", "  ").replace("=", " = "),
    "no-last-newline": ARPA.strip(),
    "no-blank-lines": ARPA.replace("\n\n", "\n"),
    "preamble": "Made by a toolkit.\n\n" + ARPA,
    "stray-header-lines": ARPA.replace("ngram 2", "made on Monday, order=2\nngram 2"),
    "carriage-returns": ARPA.replace("\n", "\r"),
    "plus-signs": ARPA.replace("-0.9\tat", "-9e-1\tat\t+0"),
    "long-preamble": "A line of a licence.\n" * 20_000 + ARPA,
    "unknown-word": with_unigrams("<unk>"),
    "minus-infinity": ARPA.replace("-99", "-inf"),
    "back-off-at-the-highest-order": ARPA.replace("the cat\n", "the cat\t-1\n"),
    "empty-order": ARPA.replace("2=4\n", "2=4\nngram 3=0\n"),
    "misplaced-marks": ARPA.replace("2=4", "2=6").replace(
        "-0.2\tthe cat\n", "-0.2\tthe cat\n-1 <s> <s>\n-1 </s> <s>\n"
    ),
}


@pytest.mark.parametrize("form", SAME_MODEL)
def test_forms_of_one_model(form, decode):
    words, logprob = decode(SAME_MODEL[form])
    assert words == ["the", "cat", "sat"]
    assert logprob == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=1e-4)


def test_backing_off(decode):
    words, logprob = decode(ARPA, "K AE T AE T")
    assert words == ["cat", "at"]
    assert logprob == pytest.approx(-(0.5 + 0.7 + 0.3 + 0.9 + 0.7) * math.log(10), abs=1e-4)


def test_a_trigram_whose_bigram_was_pruned(decode):
    model = ARPA.replace("2=4", "2=4\nngram 3=1").replace(
        "\\end", "\\3-grams:\n-0.05 cat at the\n\\end"
    )
    _, logprob = decode(model, "K AE T AE T DH AH")
    expected = -(0.5 + 0.7) - (0.3 + 0.9) - 0.05 - (0.4 + 0.7)
    assert logprob == pytest.approx(expected * math.log(10), abs=1e-4)


def test_a_file_cut_anywhere_is_refused(decode):
    for size in range(len("\\data\\"), len(ARPA.strip())):
        with pytest.raises(cc.FormatError, match=r"lm\.arpa is cut short"):
            decode(ARPA[:size])
    packed = gzip.compress(ARPA.encode())
    for size in (20, len(packed) // 2, len(packed) - 1):
        with pytest.raises(cc.FormatError, match="cut short"):
            decode(packed[:size])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", r"has no \\data\\ line"),
        ("the cat sat\n", "expected a language model in the ARPA format"),
        (GRAPHS.denominator_fst.to_bytes(), "in the ARPA format, got a compiled FST"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\0", "KenLM's binary format"),
        (bz2.compress(ARPA.encode()), "packed with bzip2"),
        (lzma.compress(ARPA.encode()), "packed with xz"),
        (b"Trie Language Model\3\x0a\0\0\0", "Sphinx's binary format"),
        (ARPA.encode("utf-16"), "name its encoding"),
        (ARPA.replace("ngram 2=4", "\n".join(f"ngram {n}=4" for n in range(2, 22))), "limit of 20"),
        (ARPA.replace("-0.6", "1001"), "line 8: expected a log-probability"),
        (ARPA.replace("at\n\n", "a" * 2**24 + "\n\n"), "past the limit of 16777216"),
        ("iARPA\n\n" + ARPA, "IRSTLM's intermediate format; `compile-lm"),
        ("qARPA 2 256 256\n\n" + ARPA, "IRSTLM's quantized format"),
        (b"blmt 2 6 4\n\0\0", "IRSTLM's binary format"),
        (ARPA.replace("-0.6", "-0,6"), "line 8: expected a log-probability .* '-0,6'"),
        (ARPA.replace("-0.6", "nan"), "line 8: expected a log-probability"),
        (ARPA.replace("-0.4", "inf"), "line 8: expected a back-off weight"),
        (ARPA.replace("\tthe cat", "\tcat"), "line 15: expected a log-probability, 2 words"),
        (ARPA.replace("\\2-grams", "\\3-grams"), r"line 13: expected \\2-grams:"),
        (ARPA.replace("2=4", "2=4\nngram 3=1"), "the 3-grams that were announced are missing"),
        (ARPA.replace("ngram 1=6\n", ""), "line 2: expected 'ngram 1=COUNT'"),
        (ARPA.replace("</s>", "</S>"), "lack </s>"),
        (with_unigrams("café").encode("latin-1"), "line 12 is not UTF-8 text; .*encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damage_is_named(contents, message, decode):
    with pytest.raises(cc.FormatError, match=message):
        decode(contents)


def test_missing_lines_are_counted(decode):
    with pytest.warns(cc.ChainWarning, match="announces 4 2-grams, but holds 3"):
        decode(ARPA.replace("-0.3\tcat sat\n", ""))


def test_dropped_words_are_counted(decode):
    model = with_unigrams("dog", "<eps>", "#0").replace("2=4", "2=5")
    with pytest.warns(cc.ChainWarning, match="dropped 2 of its 6 words.* lexicon: 'dog'") as caught:
        _, logprob = decode(model.replace("-0.2\tthe cat\n", "-0.2\tthe cat\n-0.1\tthe dog\n"))
    assert caught[0].filename == __file__
    assert logprob == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=1e-4)


def test_a_word_may_hold_any_other_space_or_control_character(decode):
    odd = ["\u3000", "cat\xa0", "a\fb", "\v", "\x1b[0m", "a\x1f", "\x85"]
    with pytest.warns(cc.ChainWarning, match="dropped 7 of its 11 words"):
        _, logprob = decode(with_unigrams(*odd))
    assert logprob == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=1e-4)


def test_a_header_cannot_claim_memory(decode):
    with pytest.warns(cc.ChainWarning, match=f"announces {10**17} 2-grams, but holds 4"):
        decode(ARPA.replace("2=4", f"2={10**17}"))


def test_a_model_of_other_words_is_refused(decode):
    with pytest.raises(ValueError, match="no word to recognise: its 4 words"):
        decode(ARPA, lexicon={"thee": "DH AH", "kat": "K AE T"})


def test_a_model_in_another_case_than_the_lexicon_gives_its_own_words(decode):
    assert decode(ARPA, lexicon={word.upper(): way for word, way in LEXICON.items()}) == decode(
        ARPA
    )


def test_words_in_other_encodings_and_forms(decode):
    lexicon = {"the": "DH AH", "cat": "K AE T", "sat": "S AE T", "at": "AE T", "thé": "T AH"}
    assert decode(with_unigrams("the\u0301"), "T AH", lexicon=lexicon).words == ["thé"]
    latin = with_unigrams("thé").encode("latin-1")
    assert decode(latin, "T AH", lexicon=lexicon, encoding="latin-1").words == ["thé"]


def test_words_that_the_characters_cannot_spell(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    graphs = GraphCompiler.for_tokens(["_", "|", "c", "a", "t", "s"], word_boundary="|")
    with pytest.warns(cc.ChainWarning, match="dropped 1 of its 4 words.* be spelled.*: 'the'"):
        decoder = Decoder(graphs, tmp_path / "lm.arpa")
    assert decoder(saying(graphs, "c a a t | s _ a t")[None])[0].words == ["cat", "sat"]


def logprobs_of(path, sentences):
    """With outputs that can say nothing else."""
    graphs = GraphCompiler.for_tokens(["_", *"abc"])
    outputs = np.full((len(sentences), 2 * max(map(len, sentences)), 4), -np.inf, np.float32)
    for output, words in zip(outputs, sentences, strict=True):
        columns = [" abc".index(letter) for letter in " ".join(words).ljust(len(output))]
        output[range(len(output)), columns] = 0
    found = Decoder(graphs, path, word_penalty=0)(outputs)
    assert [tuple(each.words) for each in found] == sentences
    return [each.logprob for each in found]


@pytest.mark.parametrize("order", [2, 3, 5])
def test_sentences_score_what_they_do_in_kenlm(order, tmp_path):
    kenlm, path = pytest.importorskip("kenlm"), tmp_path / "lm.arpa"
    ngrams = random_ngrams(np.random.default_rng(order), "abc", order)
    ngrams = {  # KenLM has little room for n-grams whose shorter parts are missing
        ngram: weights
        for ngram, weights in ngrams.items()
        if all(ngram[i:j] in ngrams for j in range(len(ngram) + 1) for i in range(j))
    }
    path.write_text(arpa_text(ngrams))
    model, sentences = kenlm.Model(str(path)), all_sentences("abc", 6)
    theirs = [model.score(" ".join(words)) * math.log(10) for words in sentences]
    assert logprobs_of(path, sentences) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("order", [1, 3, 4, 6])
def test_sentences_of_a_model_that_was_pruned_anywhere(order, tmp_path):
    rng = np.random.default_rng(order)
    ngrams = {
        ngram: (logprob, rng.choice([backoff, 0, -backoff]))
        for ngram, (logprob, backoff) in random_ngrams(rng, "abc", order).items()
        if len(ngram) in (1, order) or rng.random() < 0.6
    }
    (tmp_path / "lm.arpa").write_text(arpa_text(ngrams))
    sentences = all_sentences("abc", 6)
    expected = [sentence_logprob(ngrams, words) for words in sentences]
    assert logprobs_of(tmp_path / "lm.arpa", sentences) == pytest.approx(expected, abs=1e-4)
