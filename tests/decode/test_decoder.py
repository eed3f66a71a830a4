"""Calling a Decoder: its vocabularies, inputs, options and failures."""

import math
import warnings

import numpy as np
import pytest

import chaincore as cc
from chaincore.decode import Decoder, Hypothesis
from chaincore.prepare import GraphCompiler, Pronunciation
from tests.decode.languages import ARPA, arpa_text, cat_graphs, saying

GRAPHS = cat_graphs()
THE_CAT = saying(GRAPHS, "DH AH K AE T")


def words_of(decoder, graphs, phones):
    return decoder(saying(graphs, phones)[None])[0].words


def test_a_new_lexicon_brings_new_words(tmp_path):
    (tmp_path / "lexicon.txt").write_text("task T AE S K\nstack S T AE K\n")
    decoder = Decoder(GRAPHS, lexicon=tmp_path / "lexicon.txt")
    assert words_of(decoder, GRAPHS, "T AE S K S T AE K") == ["task", "stack"]
    with pytest.raises(ValueError, match="'G', in 'tag', is not one of the"):
        Decoder(GRAPHS, lexicon={"tag": "T AE G"})


def test_a_pronunciation_costs_its_ratio_to_the_likeliest():
    ways = [Pronunciation("DH AH", 0.8), Pronunciation("DH AE", 0.2)]
    outputs = np.stack([saying(GRAPHS, "DH AH"), saying(GRAPHS, "DH AE")])
    usual, rare = Decoder(GRAPHS, lexicon={"the": ways})(outputs)
    assert (usual.logprob, rare.logprob) == pytest.approx((0, math.log(0.25)), abs=1e-4)


def test_stand_ins_are_no_words_without_a_language_model():
    lexicon = {"at": "AE T", "!SIL": "SIL", "<UNK>": "SPN", "[noise]": "SPN"}
    graphs = GraphCompiler.estimate(["at"], lexicon, topology="ctc", silence="SIL", oov="[noise]")
    assert words_of(Decoder(graphs, beam=100), graphs, "SIL _ SIL AE T SPN") == ["at"]


def test_only_a_blank_parts_a_token_from_its_repetition():
    decoder = Decoder(GRAPHS, lexicon={"t": "T", "at": "AE T"})
    assert words_of(decoder, GRAPHS, "AE T T") == ["at"]
    assert words_of(decoder, GRAPHS, "AE T _ T") == ["at", "t"]


def test_characters_with_no_lexicon_and_no_model_spell_any_word():
    graphs = GraphCompiler.for_tokens(["e", "s", "|", "<pad>"], blank=3, word_boundary="|")
    assert words_of(Decoder(graphs), graphs, "| s e _ e | _ | e e s |") == ["see", "es"]
    graphs = GraphCompiler.estimate(["a b"], topology="ctc")
    assert words_of(Decoder(graphs), graphs, "b a <space> a") == ["ba", "a"]


def test_pieces_with_no_lexicon_make_words(tmp_path):
    graphs = GraphCompiler.for_tokens(["<blk>", "▁THE", "▁", "▁C", "S", "AT", "A", "T"])
    said = "▁THE ▁C AT ▁ S A T ▁ AT"
    assert words_of(Decoder(graphs), graphs, said) == ["THE", "CAT", "SAT", "AT"]
    lm = tmp_path / "lm.arpa"
    lm.write_text(ARPA)
    (hypothesis,) = Decoder(graphs, lm)(saying(graphs, said)[None])
    logprob = -(0.1 + 0.2 + 0.3 + 0.2 + 0.9 + 0.7) * math.log(10)
    assert hypothesis == (["the", "cat", "sat", "at"], pytest.approx(logprob, abs=1e-4))
    lm.write_text(ARPA.replace("the", "▁THE"), "utf-8")
    with pytest.raises(ValueError, match="line 8: '▁THE' is a piece of a word"):
        Decoder(graphs, lm)


def test_a_word_boundary_may_end_the_utterance(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    graphs = GraphCompiler.for_tokens(list("_|thecas"), word_boundary="|")
    (hypothesis,) = Decoder(graphs, tmp_path / "lm.arpa")(saying(graphs, "s a t | _")[None])
    assert hypothesis == (["sat"], pytest.approx(-(0.5 + 0.8 + 0.15) * math.log(10), abs=1e-4))


@pytest.mark.parametrize("tokens", [("AH", "DH"), (2, 1)])
def test_tokens_with_no_lexicon_are_their_own_words(tokens, tmp_path):
    graphs = GraphCompiler.estimate([tokens], topology="ctc")
    unigrams = {(str(word),): (-1, 0) for word in ("<s>", "</s>", *tokens)}
    (tmp_path / "lm.arpa").write_text(arpa_text(unigrams))
    for lm in (None, tmp_path / "lm.arpa"):
        assert words_of(Decoder(graphs, lm), graphs, tokens) == list(tokens)


def test_padding_is_ignored():
    batch = np.full((3, 600, GRAPHS.num_pdfs), np.nan, np.float32)
    batch[0, :5], batch[1] = THE_CAT, np.tile(THE_CAT, (120, 1))
    short, long, empty = Decoder(GRAPHS)(batch, [5, 600, 0])
    assert short == Hypothesis(["the", "cat"], pytest.approx(2 * math.log(1 / 4), abs=1e-4))
    assert long == Hypothesis(["the", "cat"] * 120, pytest.approx(240 * math.log(1 / 4), abs=1e-2))
    assert empty == Hypothesis([], 0)
    assert Decoder(GRAPHS)(batch[:0]) == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_tensors(dtype):
    torch = pytest.importorskip("torch")
    output = torch.tensor(THE_CAT.T.copy(), dtype=getattr(torch, dtype), requires_grad=True).T
    assert Decoder(GRAPHS)(output[None], torch.tensor([5]))[0].words == ["the", "cat"]


def test_failures_are_named_and_the_rest_go_on():
    batch = np.stack([THE_CAT] * 5)
    batch[batch < 0] = -np.inf
    batch[2, 1, 0], batch[3, 2] = np.nan, -np.inf
    message = r"3 of 5 .*: 1 \(reached no final state\), 2 \(has NaN.*\), 3 \(reached no final"
    with pytest.warns(cc.ChainWarning, match=message) as caught:
        found = Decoder(GRAPHS)(batch, [5, 3, 5, 5, 2])
    assert [each.filename for each in caught] == [__file__]
    assert [each.words for each in found] == [["the", "cat"], ["the", "cat"], [], [], ["the"]]
    assert [each.logprob == -math.inf for each in found] == [False, True, True, True, False]


@pytest.mark.parametrize(("name", "narrow"), [("beam", 0.1), ("max_active", 2)])
def test_a_narrow_search_misses_the_best_path(name, narrow):
    rng = np.random.default_rng(0)
    lexicon = {f"w{n}": rng.choice(GRAPHS.phones, 5).tolist() for n in range(300)}
    outputs = rng.normal(0, 2, (10, 30, GRAPHS.num_pdfs))
    decoder = Decoder(GRAPHS, lexicon=lexicon, beam=math.inf, max_active=10**12)
    best = np.array([each.logprob for each in decoder(outputs)])
    setattr(decoder, name, narrow)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cc.ChainWarning)
        found = np.array([each.logprob for each in decoder(outputs)])
    assert getattr(decoder, name) == narrow
    assert (found <= best + 1e-4).all()
    assert (found < best - 1).any()


@pytest.mark.parametrize(
    ("name", "value"),
    [("beam", 0), ("beam", math.nan), ("beam", "wide"), ("max_active", 1), ("acoustic_scale", -1)],
)
def test_bad_options(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Decoder(GRAPHS, **{name: value})
    with pytest.raises(ValueError, match=f"{name} must be"):
        setattr(Decoder(GRAPHS), name, value)


@pytest.mark.parametrize(
    ("output", "lengths", "message"),
    [
        (THE_CAT[None, :, 1:], None, "has 6 columns, but the decoder has 7 pdfs"),
        (THE_CAT[None], [6], r"lengths\[0\] is 6, but nnet_output has 5 frames"),
        (THE_CAT[None], [5, 5], "lengths has 2 values"),
        (THE_CAT[None], [-1], "negative"),
        (THE_CAT, None, r"\(batch, frames, pdfs\)"),
    ],
)
def test_bad_shapes(output, lengths, message):
    with pytest.raises(ValueError, match=message):
        Decoder(GRAPHS)(output, lengths)
