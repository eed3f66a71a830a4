"""Text aligns as it is written."""

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.align.outputs import TOKENS, heard, spans

WORDS = ["the", "cat", "well", "known", "don't", "mr.", "McCoy", "cafe", "laughter", "a", "[noise]"]
LEXICON = {word: list(word.lower().strip(".[]")) for word in WORDS}


@pytest.fixture(scope="module", params=[None, LEXICON], ids=["tokens", "lexicon"])
def graphs(request):
    return GraphCompiler.for_tokens(TOKENS, word_boundary="|", lexicon=request.param)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("\u201cCAT,\u201d", "cat"),
        ("(Cat)...", "cat"),
        ("'cat'", "cat"),
        ("Don\u2019t!", "don't"),
        ("Mr.,", "mr"),
        ("MCCOY", "mc_coy"),
        ("Café", "cafe"),
        ("well-known", "wel_l|known"),
        ("well-known", "wel_lknown"),
        ("cat\u2014well", "cat|wel_l"),
        ("c\u00adat", "cat"),
    ],
)
def test_case_and_punctuation_are_folded(graphs, written, said):
    (found,) = graphs.align([f"the \u2014 {written} a"], heard(f"the|{said}|a")[None])
    assert spans(found.words[1:2]) == [(written, 4, 4 + len(said))]
    assert min(word.confidence for word in found.words) > 0.99
    assert found.unspelled == ()


@pytest.mark.parametrize(
    "written", ["1984", "3.5%", "$5", "&", "4th", "COVID-19", "[laughter]", "<cat>,", "{a}", "кот"]
)
def test_what_cannot_be_spelled_takes_the_speech_at_its_place(graphs, written):
    (found,) = graphs.align([f"the {written} cat"], heard("the|_xy|z__|cat")[None])
    assert spans(found.words) == [("the", 0, 3), (written, 5, 9), ("cat", 12, 15)]
    assert found.unspelled == (1,)


@pytest.mark.parametrize(
    "written", ["cat[laughter]", "a\u2014[laughter]", "(Laughter)", "(a cat)."]
)
def test_other_ways_to_write_a_note(graphs, written):
    (found,) = graphs.align([f"the {written} cat"], heard("the|xx|yy|cat")[None])
    assert found.unspelled == tuple(range(1, 1 + len(written.split())))
    assert min(word.confidence for word in found.words) > 0.99


def test_brackets_that_close_in_their_word_open_no_note(graphs):
    (found,) = graphs.align(["[T]he cat a\u2014[the cat] a"], heard("the|cat|xx|yy|a")[None])
    assert found.unspelled == (2, 3)


@pytest.mark.parametrize("written", ["*,", "\u201c*\u201d"])
def test_a_wildcard_may_have_punctuation(graphs, written):
    (found,) = graphs.align([f"*a* {written} cat"], heard("a|xyz|cat")[None], wildcard="*")
    assert (spans(found.words[1:2]), found.unspelled) == ([(written, 2, 5)], ())
    assert "".join(phone.label for phone in found.phones) == "a||cat"


def test_a_model_that_has_unk_need_not_say_it():
    tokens = [*TOKENS, "<unk>"]
    (found,) = GraphCompiler.for_tokens(tokens).align(["a <unk> a"], heard("a|xyz|a", tokens)[None])
    assert (spans(found.words[1:2]), found.unspelled) == ([("<unk>", 2, 5)], (1,))


def test_neighbours_that_cannot_be_spelled_part_at_a_boundary(graphs):
    (found,) = graphs.align(["the [the cat] a cat"], heard("the|xx|yy|a|cat")[None])
    assert spans(found.words[1:3]) == [("[the", 4, 6), ("cat]", 7, 9)]
    assert found.unspelled == (1, 2)


def test_a_lexicon_has_its_own_notes_and_lacks_some_words():
    graphs = GraphCompiler.for_tokens(TOKENS, word_boundary="|", lexicon=LEXICON)
    (found,) = graphs.align(["[NOISE] dog a"], heard("noise|dog|a")[None])
    assert found.unspelled == (1,)
    assert "".join(phone.label for phone in found.phones) == "noise||a"


@pytest.mark.parametrize(("frames", "unspelled"), [("a|4|a", ()), ("a|four|a", (1,))])
def test_a_model_that_has_digits_need_not_say_them(frames, unspelled):
    tokens = [*TOKENS, "4"]
    (found,) = GraphCompiler.for_tokens(tokens).align(["a 4 a"], heard(frames, tokens)[None])
    assert found.unspelled == unspelled
    assert found.words[1][1:3] == (2, len(frames) - 2)


def test_a_chinese_sentence_keeps_the_characters_that_are_known():
    tokens = list("_|你好世界四")
    graphs = GraphCompiler.for_tokens(tokens)
    (found,) = graphs.align(["你好\uff0c4世界。 你 好"], heard("你好四世界你好", tokens)[None])
    assert "".join(phone.label for phone in found.phones) == "你好世界你好"
    assert found.unspelled == (0,)


@pytest.mark.filterwarnings("ignore:.*cannot be spelled")
def test_any_text_aligns_and_keeps_its_labels(graphs):
    rng = np.random.default_rng(0)
    signs = [*"aAt  '-.,[]<>(){}1%*|\u2019\u0301\u200d\u0130\u00df\u2581\u4f60\udc80", "cat", "(2)"]
    for _ in range(300):
        text = "".join(rng.choice(signs, 12))
        (found,) = graphs.align([text], np.zeros((1, 80, len(TOKENS))), frame_shift=0.02)
        items = iter(text.split())
        assert all(word.label in items for word in found.words)  # in order
        assert len(found.words) >= sum(any(map(str.isalnum, item)) for item in text.split())


def test_text_that_is_mostly_unknown_gives_a_warning(graphs):
    with pytest.warns(cc.ChainWarning, match="2 of 3 words .* cannot be spelled"):
        graphs.align(["кот a спит"], heard("x|a|y")[None])


@pytest.mark.parametrize("written", ["1984", "Cat", "cat,"])
def test_the_loss_stays_strict(graphs, written):
    with pytest.raises(ValueError, match=r"not one of|not in the lexicon"):
        graphs.supervision([f"the {written}"])
