"""Calling a Decoder: its vocabularies, inputs, options and failures."""

import math
import threading
import warnings
from itertools import permutations

import numpy as np
import pytest

import chaincore as cc
from chaincore.decode import Decoder, Hypothesis
from chaincore.prepare import GraphCompiler, Pronunciation
from tests.decode.languages import ARPA, LEXICON, SENTENCES, arpa_text, cat_graphs, saying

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
    (hypothesis,) = Decoder(graphs, lm, word_penalty=0)(saying(graphs, said)[None])
    logprob = -(0.1 + 0.2 + 0.3 + 0.2 + 0.9 + 0.7) * math.log(10)
    assert hypothesis == (["the", "cat", "sat", "at"], pytest.approx(logprob, abs=1e-4))
    lm.write_text(ARPA.replace("the", "▁THE"), "utf-8")
    with pytest.raises(ValueError, match="'▁THE' is a piece of a word"):
        Decoder(graphs, lm)


def test_a_word_boundary_may_end_the_utterance(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    graphs = GraphCompiler.for_tokens(list("_|thecas"), word_boundary="|")
    (hypothesis,) = Decoder(graphs, tmp_path / "lm.arpa", word_penalty=0)(
        saying(graphs, "s a t | _")[None]
    )
    assert hypothesis == (["sat"], pytest.approx(-(0.5 + 0.8 + 0.15) * math.log(10), abs=1e-4))


@pytest.mark.parametrize("tokens", [("AH", "DH"), (2, 1)])
def test_tokens_with_no_lexicon_are_their_own_words(tokens, tmp_path):
    graphs = GraphCompiler.estimate([tokens], topology="ctc")
    unigrams = {(str(word),): (-1, 0) for word in ("<s>", "</s>", *tokens)}
    (tmp_path / "lm.arpa").write_text(arpa_text(unigrams))
    for lm in (None, tmp_path / "lm.arpa"):
        assert words_of(Decoder(graphs, lm), graphs, tokens) == list(tokens)


def test_a_word_that_the_model_lacks_takes_the_case_of_its_words(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    graphs = GraphCompiler.for_tokens(list("_|THECAS"), word_boundary="|")
    decoder = Decoder(graphs, tmp_path / "lm.arpa")
    assert words_of(decoder, graphs, "T H E | C H E S T |") == ["the", "chest"]


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ("▁caf <0xC3> <0xA9> ▁cat", "café cat"),
        ("the c ##at ##s", "the cats"),
        ("▁the <unk> ▁cat", "the <unk> cat"),
        ("<s> ▁the ▁c <sos/eos> at </s>", "the cat"),
        ("Ġcaf Ã© Ġcat", "café cat"),
        ("c@@ at the", "cat the"),
    ],
)
def test_tokens_make_words_by_their_own_convention(tokens, words, tmp_path):
    graphs = GraphCompiler.for_tokens(["<blk>", *tokens.split()])
    unigrams = {(word,): (-1, 0) for word in ("<s>", "</s>", "cat", *words.split()[:1])}
    (tmp_path / "lm.arpa").write_text(arpa_text(unigrams), "utf-8")
    for lm in (None, tmp_path / "lm.arpa"):
        assert words_of(Decoder(graphs, lm), graphs, tokens) == words.split()


@pytest.mark.parametrize("swap", [str, str.swapcase])
def test_a_model_in_another_case_counts_though_bytes_could_spell_it(swap, tmp_path):
    tokens = [f"Ġ{swap('c')}", swap("at"), swap("ap"), *"Ġcatp", *"CATP"]
    graphs = GraphCompiler.for_tokens(["<blk>", *tokens])
    unigrams = {(word,): (-1, 0) for word in ("<s>", "</s>", swap("CAT"))}
    (tmp_path / "lm.arpa").write_text(arpa_text(unigrams))
    cat, cap = (saying(graphs, f"{tokens[0]} {end}") for end in tokens[1:3])
    decoder = Decoder(graphs, tmp_path / "lm.arpa")
    assert decoder(np.maximum(cat - 0.5, cap)[None])[0].words == [swap("CAT")]


@pytest.mark.parametrize("marks", ["", "|", "▁the", "##我 ##爱 ##北 ##京 ##天"])
def test_a_model_parts_the_words_of_a_script_with_no_spaces(marks, tmp_path):
    graphs = GraphCompiler.for_tokens(["_", *"我爱北京天", *marks.split()])
    unigrams = {(word,): (-1, 0) for word in ("<s>", "</s>", "我", "爱", "北京")}
    (tmp_path / "lm.arpa").write_text(arpa_text(unigrams), "utf-8")
    decoder = Decoder(graphs, tmp_path / "lm.arpa")
    assert words_of(decoder, graphs, "我 爱 北 京 天") == ["我", "爱", "北京", "天"]
    assert words_of(decoder, graphs, "天 我 天") == ["天", "我", "天"]


def test_punctuation_that_was_not_said_is_not_written(tmp_path):
    graphs = GraphCompiler.for_tokens(list("_|THECAS'"), word_boundary="|")
    known = ("<s>", "</s>", "CAT.", "(THE)", "CAT\u2019S", "S-A-T")
    (tmp_path / "lm.arpa").write_text(arpa_text({(word,): (-1, 0) for word in known}), "utf-8")
    said = words_of(Decoder(graphs, tmp_path / "lm.arpa"), graphs, "T H E | C A T | C A T ' S")
    assert said == ["THE", "CAT", "CAT\u2019S"]


def test_a_words_punctuated_forms_take_no_places_among_the_best(tmp_path):
    graphs = GraphCompiler.for_tokens(list("_|THECAS"), word_boundary="|")
    known = ("<s>", "</s>", "CAT.", "CAT", "CAT,", "SAT")
    (tmp_path / "lm.arpa").write_text(arpa_text({(word,): (-1, 0) for word in known}))
    with pytest.warns(cc.ChainWarning, match="dropped 2 of its 4 words"):
        decoder = Decoder(graphs, tmp_path / "lm.arpa")
    outputs = np.maximum(saying(graphs, "C A T"), saying(graphs, "S A T") - 2)[None]
    assert [each.words for each in decoder.nbest(outputs, n=2)[0]] == [["CAT"], ["SAT"]]


@pytest.mark.parametrize(("space", "words"), [("|", ["THE", "SAT"]), ("", ["THESAT"])])
def test_a_hyphenated_hot_word_is_a_phrase_or_one_word(space, words):
    graphs = GraphCompiler.for_tokens(list("_|THECAS"), word_boundary="|")
    cat, sat = (saying(graphs, f"T H E {space} {letter} A T") for letter in "CS")
    assert Decoder(graphs)(np.maximum(cat, sat - 2)[None], hotwords=["the-sat"])[0].words == words


def test_one_very_rare_word_does_not_rule_out_unknown_ones(tmp_path):
    graphs = GraphCompiler.for_tokens(list("_|THECAS"), word_boundary="|")
    unigrams = {(word,): (-2, 0) for word in ("<s>", "</s>", *map("".join, permutations("THECA")))}
    scores = []
    for rarest in (-2, -40):
        (tmp_path / "lm.arpa").write_text(arpa_text(unigrams | {("AA",): (rarest, 0)}))
        scores += Decoder(graphs, tmp_path / "lm.arpa")(saying(graphs, "S A T")[None])
    assert scores[0] == scores[1]
    assert scores[0].words == ["SAT"]


def test_a_list_of_words_leaves_no_others():
    with pytest.warns(cc.ChainWarning, match="dropped 1 of its 3 words.* lexicon: 'dog'"):
        decoder = Decoder(GRAPHS, words=["the", "sat", "dog"], beam=100)
    assert words_of(decoder, GRAPHS, "DH AH K AE T") == ["the", "sat"]


def test_hot_words_decide_a_close_call():
    outputs = np.maximum(THE_CAT, saying(GRAPHS, "DH AH S AE T") - 2)[None]
    decoder = Decoder(GRAPHS)
    for hotwords in (["sat"], {"SAT"}, ["the sat"], [("the", "sat"), ""]):
        assert decoder(outputs, hotwords=hotwords)[0].words == ["the", "sat"]
    with pytest.warns(cc.ChainWarning, match="cannot say 1 of the 2 hot words.*: 'the dog'"):
        assert decoder(outputs, hotwords=["sat the", "the dog"]) == decoder(outputs)
    with pytest.raises(TypeError, match="a list of words"):
        decoder(outputs, hotwords="sat")


@pytest.mark.parametrize("lexicon", [None, {"the": ["▁the"], "anything": ["▁anything"]}])
def test_a_hot_word_of_one_piece_is_not_heard_in_every_pause(lexicon):
    decoder = Decoder(GraphCompiler.for_tokens(["<blk>", "▁the", "▁anything"]), lexicon=lexicon)
    outputs = np.where(np.eye(3)[[0, 1, 0, 0]], 0, -12.0)[None]
    assert decoder(outputs, hotwords=["anything"])[0].words == ["the"]
    outputs[0, 1, 2] = -4
    assert decoder(outputs, hotwords=["anything"])[0].words == ["anything"]


def test_a_hot_words_bonus_does_not_depend_on_the_rest_of_the_batch():
    decoder, batch = Decoder(GRAPHS), np.stack([THE_CAT, THE_CAT / 4, THE_CAT])
    alone = [decoder(each[None], hotwords=["cat"])[0] for each in batch]
    assert decoder(batch, hotwords=["cat"]) == alone


def test_hot_words_that_nothing_parts_from_their_neighbours_are_named():
    graphs = GraphCompiler.for_tokens(["_", *"|我爱北京"])
    with pytest.warns(cc.ChainWarning, match="no language model to part the words.*'北京'"):
        Decoder(graphs)(saying(graphs, "我 爱 北 京")[None], hotwords=["北京"])


@pytest.mark.parametrize("smallest", [0, 1e-9])  # float16 rounds the least to 0
def test_probabilities_are_not_taken_for_their_logarithms_in_silence(smallest):
    probabilities = np.full_like(THE_CAT, smallest)
    probabilities[:, :2] = 0.5
    with pytest.warns(cc.ChainWarning, match="look like probabilities"):
        Decoder(GRAPHS)(probabilities[None])


@pytest.mark.parametrize("options", [{"topology": "ctc"}, {"silence": "SIL"}])
def test_segments_are_those_of_aligning_the_words(options):
    graphs = GraphCompiler.estimate(SENTENCES, LEXICON, **options)
    outputs = np.random.default_rng(0).normal(0, 3, (8, 30, graphs.num_pdfs)).astype(np.float32)
    found = Decoder(graphs, beam=math.inf)(outputs)
    for said, aligned in zip(
        found, graphs.align([each.words for each in found], outputs), strict=True
    ):
        assert [each[:3] for each in said.segments] == [each[:3] for each in aligned.words]
        confidences = [each.confidence for each in aligned.words]
        assert [each.confidence for each in said.segments] == pytest.approx(confidences, rel=1e-3)


def test_a_long_sequence_keeps_every_word_and_time():
    """The search forgets its dead paths many times over."""
    rng = np.random.default_rng(0)
    outputs = np.tile(THE_CAT / 3, (4000, 1))[None] + rng.random((20_000, 7), np.float32)
    for said in (Decoder(GRAPHS)(outputs)[0], Decoder(GRAPHS).nbest(outputs, n=3)[0][0]):
        assert said.words == ["the", "cat"] * 4000
        assert [each.start for each in said.segments[1::2]] == list(range(2, 20_000, 5))


def test_threads_change_nothing():
    decoder, found = Decoder(GRAPHS), []
    outputs = np.random.default_rng(0).normal(0, 3, (16, 200, 7))
    threads = [
        threading.Thread(target=lambda: found.append(decoder.nbest(outputs, num_threads=3)))
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [decoder.nbest(outputs, num_threads=1)] * 2


def test_outputs_that_are_all_alike_lose_no_path():
    graphs = GraphCompiler.for_tokens(["_", *(f"▁{n}" for n in range(1000))])
    assert Decoder(graphs, max_active=5)(np.zeros((1, 9, 1001)))[0].logprob == 0


@pytest.mark.parametrize("n", [0, 1001, 2.5])
def test_bad_numbers_of_sentences(n):
    with pytest.raises(ValueError, match=r"^n "):
        Decoder(GRAPHS).nbest(THE_CAT[None], n=n)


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
    assert [each.words for each in found] == [["the", "cat"], ["the"], [], [], ["the"]]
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
    [
        ("word_penalty", math.inf),
        ("beam", 0),
        ("beam", math.nan),
        ("beam", "wide"),
        ("max_active", 1),
        ("acoustic_scale", -1),
    ],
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
