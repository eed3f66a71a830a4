"""ARPA files as they come: whole or damaged, and with words that the lexicon lacks."""

import gzip
import math

import numpy as np
import pytest

import chaincore as cc
from chaincore.decode import Decoder
from chaincore.decode._arpa import read_arpa
from chaincore.decode._grammar import ngram_grammar
from chaincore.prepare import GraphCompiler
from tests.decode.languages import (
    ARPA,
    LOGPROB_OF_THE_CAT_SAT,
    all_sentences,
    arpa_text,
    cat_graphs,
    random_ngrams,
    saying,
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
        (GRAPHS.denominator_fst.to_bytes(), "in the ARPA format: .* got a compiled FST"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\0", "KenLM's binary format"),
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
    with pytest.warns(cc.ChainWarning, match="dropped 3 of its 7 words.* lexicon: 'dog'") as caught:
        _, logprob = decode(model.replace("-0.2\tthe cat\n", "-0.2\tthe cat\n-0.1\tthe dog\n"))
    assert caught[0].filename == __file__
    assert logprob == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=1e-4)


def test_a_word_may_be_or_end_in_a_wide_space(decode):
    with pytest.warns(cc.ChainWarning, match="dropped 2 of its 6 words"):
        _, logprob = decode(with_unigrams("\u3000", "cat\xa0"))
    assert logprob == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=1e-4)


def test_a_model_in_another_case_is_refused(decode):
    with pytest.raises(ValueError, match=r"no word to recognise: its 4 words .* Case matters"):
        decode(ARPA, lexicon={"THE": "DH AH", "CAT": "K AE T"})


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


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_sentences_cost_what_they_do_in_kaldi(order, tmp_path):
    kaldilm, kaldifst = pytest.importorskip("kaldilm"), pytest.importorskip("kaldifst")
    labels = {"a": 1, "b": 2, "c": 3}
    path, table = tmp_path / "lm.arpa", tmp_path / "words.txt"
    path.write_text(arpa_text(random_ngrams(np.random.default_rng(order), labels, order)))
    table.write_text("<eps> 0\na 1\nb 2\nc 3\n#0 4\n<s> 5\n</s> 6\n")
    text = kaldilm.arpa2fst(str(path), disambig_symbol="#0", read_symbol_table=str(table))
    grammars = [kaldifst.compile(text.strip()), ngram_grammar(read_arpa(path, labels.get), 4)]

    def cost(grammar, words):
        kaldifst.arcsort(grammar, sort_type="olabel")
        paths = kaldifst.compose(grammar, kaldifst.make_linear_acceptor(words))
        return kaldifst.get_linear_symbol_sequence(kaldifst.shortest_path(paths))[3].value

    for words in all_sentences(labels.values(), 4):
        theirs, ours = (cost(grammar, words) for grammar in grammars)
        assert ours == pytest.approx(theirs, abs=1e-4)
