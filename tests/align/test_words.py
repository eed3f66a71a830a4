"""GraphCompiler.align: the path, the words and the phones."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler
from tests.align.outputs import TOKENS, best_by_enumeration, heard, peaked, readings, spans

LEXICON = {"x": ["A B", "B"], "y": ["B A", "A A"], "z": ["A"]}


@pytest.fixture(scope="module")
def letters():
    return GraphCompiler.for_tokens(TOKENS, word_boundary="|")


@pytest.mark.parametrize("silence", [None, "SIL"])
@pytest.mark.parametrize(
    "options", [{"context": "biphone"}, {"context": "monophone"}, {"topology": "ctc"}], ids=str
)
def test_the_path_is_the_best_of_all_paths(options, silence):
    pairs = [list(pair) for pair in itertools.product(LEXICON, repeat=2)]
    graphs = GraphCompiler.estimate(pairs, LEXICON, silence=silence, **options)
    lengths = [6, 7, 7, 6, 7, 6, 7, 6, 5]
    outputs = np.random.default_rng(0).normal(0, 3, (9, 7, graphs.num_pdfs)).astype(np.float32)
    alignments = graphs.align(pairs, outputs, lengths)
    for words, found, output, length in zip(pairs, alignments, outputs, lengths, strict=True):
        score, path = best_by_enumeration(
            graphs, readings(words, LEXICON, silence), output[:length]
        )
        assert found.status is cc.Status.OK
        assert found.logprob == pytest.approx(score, abs=1e-5)
        assert spans(found.phones) == [(phone, start, end) for phone, _, start, end in path]
        own = [[step for step in path if step[1] == index] for index in range(2)]
        assert spans(found.words) == [(words[i], own[i][0][2], own[i][-1][3]) for i in range(2)]


def test_text_that_the_phone_lm_has_not_seen_aligns():
    lexicon = {"cat": ["K AE T"], "sat": ["S AE T"], "task": ["T AE S K"]}
    graphs = GraphCompiler.estimate(["cat sat"], lexicon)
    (found,) = graphs.align(["task task"], np.zeros((1, 8, graphs.num_pdfs)))
    assert spans(found.words) == [("task", 0, 4), ("task", 4, 8)]
    assert found.logprob == 0


def test_blanks_and_boundaries_lie_outside_the_words(letters):
    (found,) = letters.align(["all all"], heard("__aal_l_||_a_ll_l__")[None])
    assert spans(found.words) == [("all", 2, 7), ("all", 11, 17)]
    assert spans(found.phones)[:4] == [("a", 2, 4), ("l", 4, 5), ("l", 6, 7), ("|", 8, 10)]


@pytest.mark.parametrize(
    ("frames", "start"), [("_the|cat|||_", 5), ("|_|the|_|_|cat|_|_", 11), ("_the|cat____", 5)]
)
@pytest.mark.parametrize("lexicon", [None, {"the": "t h e |", "cat": "c a t |"}])
def test_a_boundary_may_stand_at_either_edge_and_repeat(frames, start, lexicon):
    graphs = GraphCompiler.for_tokens(TOKENS, lexicon=lexicon)
    (found,) = graphs.align(["the cat"], heard(frames)[None])
    assert found.words[1][:3] == ("cat", start, start + 3)
    assert min(word.confidence for word in found.words) > 0.99
    assert found.logprob == pytest.approx(heard(frames).max(axis=1).sum())


@pytest.mark.parametrize("text", ["yes - i go", "yes i go", "Yes! I go?"])
def test_punctuation_that_the_model_writes_counts_against_no_word(text):
    tokens = [*TOKENS, *",.-!?"]
    outputs = heard("_yes,|_-|i|go._", tokens)
    (alignment,) = GraphCompiler.for_tokens(tokens, blank=0).align([text], outputs[None])
    assert [word.confidence for word in alignment.words] == pytest.approx([1] * 3, abs=0.01)


def test_a_column_that_the_text_does_not_use_may_be_impossible(letters):
    outputs = heard("_a|xy|b_")
    outputs[:, -1] = -np.inf
    (found,) = letters.align(["a 1 b"], outputs[None], frame_shift=0.02)
    assert spans(found.words) == [("a", 1, 2), ("1", 3, 5), ("b", 6, 7)]
    assert np.isfinite(found.times).all()


def test_the_blank_may_be_the_last_column():
    tokens = ["a", "b", " ", "_"]
    graphs = GraphCompiler.for_tokens(tokens, blank=3)
    (found,) = graphs.align(["ab b"], heard("_aab_ _b", tokens)[None])
    assert spans(found.words) == [("ab", 1, 4), ("b", 7, 8)]


def test_words_keep_the_callers_spelling():
    lexicon = {"caf\u00e9": ["K F"], "the": ["D A"], "<unk>": ["U"], "ice cream": ["A K"]}
    graphs = GraphCompiler.estimate(["the"], lexicon, oov="<unk>", topology="ctc")
    words = ["cafe\u0301", "the(2)", "Zoë", "ice cream", "the"]
    (found,) = graphs.align([words], np.zeros((1, 20, graphs.num_pdfs)))
    assert [word.label for word in found.words] == words


def test_32000_tokens_take_no_copy_of_the_outputs():
    graphs = GraphCompiler.for_tokens(range(32_000))
    ids = np.random.default_rng(0).integers(1, 32_000, 100).tolist()
    outputs = np.zeros((1, 300, 32_000), np.float32)
    outputs[0, np.arange(300), [column for each in ids for column in (0, each, 0)]] = 20
    tracemalloc.start()
    (found,) = graphs.align([[*ids[:40], "*", *ids[60:]]], outputs, wildcard="*")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = [(each, 3 * i + 1, 3 * i + 2) for i, each in enumerate(ids)]
    assert spans(found.words) == [*expected[:40], ("*", 121, 179), *expected[60:]]
    assert peak < outputs.nbytes / 4


@pytest.mark.parametrize("beam", [None, 1e-3, 20])
def test_a_long_transcript(letters, beam):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(TOKENS[2:], 4)) for _ in range(400)]
    frames = "".join(f"{token}_" for token in "|".join(words))
    (found,) = letters.align([" ".join(words)], heard(frames)[None], beam=beam)
    assert spans(found.words) == [(word, 10 * i, 10 * i + 7) for i, word in enumerate(words)]


def test_failures_leave_the_other_utterances_alone(letters):
    outputs = np.stack([heard("_ab_")] * 4)
    outputs[1, 2, 5] = outputs[3, 3] = np.nan  # the last is padding
    with pytest.warns(cc.ChainWarning, match=r"1 \(NON_FINITE_INPUT\), 2 \(NO_PATH\)") as caught:
        found = letters.align(["ab", "ab", "abcde", "ab"], outputs, [4, 4, 4, 3])
    assert [warning.filename for warning in caught] == [__file__]
    assert [spans(each.words) for each in found] == [[("ab", 1, 3)], [], [], [("ab", 1, 3)]]
    assert np.isnan(found[1].logprob)
    assert (found[2].logprob, found[2].phones) == (-np.inf, [])


def test_empty_transcripts_and_batches(letters):
    outputs = heard("___")
    (found,) = letters.align([""], outputs[None])
    assert (found.words, found.phones) == ([], [])
    assert found.logprob == pytest.approx(outputs[:, 0].sum())
    assert letters.align([], np.zeros((0, 3, len(TOKENS)))) == []

    graphs = GraphCompiler.estimate(["z"], LEXICON, silence="SIL")
    (found,) = graphs.align([""], np.zeros((1, 3, graphs.num_pdfs)))
    assert (found.words, spans(found.phones)) == ([], [("SIL", 0, 3)])
    graphs = GraphCompiler.estimate(["z"], LEXICON)
    with pytest.raises(ValueError, match="utterance 'u': the transcript is empty"):
        graphs.align({"u": ""}, np.zeros((1, 3, graphs.num_pdfs)))


@pytest.mark.parametrize("wildcard", [None, "*"])
@pytest.mark.parametrize(
    ("transcripts", "shape", "lengths", "error", "message"),
    [
        ("a b", (1, 9, 29), None, TypeError, "put a single one in a list"),
        ([5], (1, 9, 29), None, TypeError, r"transcripts\[0\]: expected a string"),
        ({"u": ["a", "|", "4"]}, (1, 9, 29), None, ValueError, "utterance 'u': '4'"),
        (["a *"], (1, 9, 30), None, ValueError, "30 columns, but the graphs 29"),
        (["a"], (2, 9, 29), None, ValueError, "2 sequences, but transcripts has 1"),
        (["a"], (1, 9, 29), [10], ValueError, r"lengths\[0\] is 10"),
        (["a"], (1, 9, 29), [9, 9], ValueError, "2 lengths"),
    ],
)
def test_mistakes_are_named(letters, transcripts, shape, lengths, error, message, wildcard):
    with pytest.raises(error, match=message):
        letters.align(transcripts, np.zeros(shape), lengths, wildcard=wildcard)


def test_tensors_do_as_well_as_arrays(letters):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(heard("_hi|yo_")[None], dtype=torch.bfloat16, requires_grad=True)
    expected = letters.align(["hi *"], tensor.detach().float().numpy(), wildcard="*")
    assert letters.align(["hi *"], tensor, torch.tensor([7]), wildcard="*") == expected


def test_results_pickle(letters):
    found = letters.align(["a"], peaked([0, 2, 0], len(TOKENS))[None])
    assert pickle.loads(pickle.dumps(found)) == found
