"""GraphCompiler.from_kaldi, on models written by hand, the demo's, and one of real speech."""

import math
import pickle

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore.prepare import GraphCompiler, TrainingGraphConverter, read_transcripts
from tests.kaldi.tones import MODEL, TONES, changed_model, write_files
from tests.outside import shared_path
from tests.prepare.paths import all_paths, fingerprint, run_kaldi

TONES_LEXICON = TONES / "lexicon.txt"
CHAIN = (
    "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 "
    "</State> <State> 1 </State>"
)
TWO_STATES = (
    "<State> 0 <PdfClass> 0 <Transition> {} 0.5 <Transition> {} 0.5 </State> "
    "<State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State> <State> 2 </State>"
)
TRIPLES = ["1 0 0", "1 1 1", "2 0 2", "2 0 4", "2 1 3"]
# `a` has the pdfs 0 and 1, and `b` has 2 and 3; but after `a`, `b` is entered by 4.
TREE = "TE 1 3 ( NULL TE -1 2 ( CE 0 CE 1 ) SE -1 [ 1 ] { CE 3 SE 0 [ 1 ] { CE 4 CE 2 } } )"
LEXICON = {"ab": "a b", "b": "b"}


def tree(questions=TREE, window="2 1"):
    return f"ContextDependency {window} ToPdf {questions} EndContextDependency\n"


def model(hmm=CHAIN, states=("1 0 0 1", "2 0 2 3", "2 0 4 3"), tag="Tuples"):
    return (
        "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones> "
        f"{hmm} </TopologyEntry> </Topology> <{tag}> {len(states)} {' '.join(states)} </{tag}> "
        f"<LogProbs> [ {'0 ' * (2 * len(states) + 1)}] </LogProbs> </TransitionModel>\n"
    )


def by_hand(tmp_path, changes=()):
    files = {"final.mdl": model(), "tree": tree(), "phones.txt": "<eps> 0\na 1\nb 2\n#0 3\n"}
    return write_files(write_files(tmp_path / "model", files), dict(changes))


def scores(sup, output):
    return cc.numerator_forward_backward(sup, output).logprob


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"final.mdl": model(TWO_STATES.format(1, 2), TRIPLES, "Triples")},
        {"tree": tree(window="3 1")},  # a window of three, and no question about its right
        {"phones.txt": "\ufeffb\t2\r\n\r\n<eps> 0\r\na 1"},
        {"phones.txt": None, "graph/phones.txt": "<eps> 0\na 1\nb 2\n"},
        {"phones.txt": None, "../lang/phones.txt": "<eps> 0\na 1\nb 2\n"},
    ],
)
def test_left_biphones_by_hand(tmp_path, changes):
    graphs = GraphCompiler.from_kaldi(by_hand(tmp_path, changes), LEXICON)
    assert (graphs.phones, graphs.num_pdfs) == (("a", "b"), 5)
    assert graphs.pdfs[3:] == (("loop", "b", None), ("enter", "b", None))
    paths = dict(all_paths(graphs.supervision(["ab b"]).fsts[0], 4))
    expected = [(0, 1, 4, 2), (0, 4, 3, 2), (0, 4, 2, 3)]
    assert paths == pytest.approx(dict.fromkeys(expected, 4 * math.log(2)))


def test_monophones_and_a_very_deep_tree(tmp_path):
    leaves = "TE 0 3 ( NULL TE -1 2 ( CE 0 CE 1 ) TE -1 2 ( CE 2 CE 3 ) )"
    deep = tree("SE 0 [ 9 ] { CE 0 " * 3000 + leaves + " }" * 3000, window="1 0")
    graphs = GraphCompiler.from_kaldi(by_hand(tmp_path, {"tree": deep}), LEXICON)
    assert "monophone" in repr(graphs)
    assert [pdfs for pdfs, _ in all_paths(graphs.supervision(["ab b"]).fsts[0], 3)] == [(0, 2, 2)]


def test_binary_tree_with_tables(tmp_path):
    folder = by_hand(tmp_path)
    text = GraphCompiler.from_kaldi(folder, LEXICON).reestimate(["ab b"])
    run_kaldi(folder, "copy-tree", "tree", "binary")
    (folder / "binary").replace(folder / "tree")
    binary = GraphCompiler.from_kaldi(folder, LEXICON).reestimate(["ab b"])
    assert fingerprint(binary, ["ab b"]) == fingerprint(text, ["ab b"])


def test_without_an_lm_the_denominator_comes_from_reestimate(tmp_path):
    graphs = GraphCompiler.from_kaldi(by_hand(tmp_path), LEXICON)
    with pytest.raises(ValueError, match=r"no denominator.*reestimate"):
        _ = graphs.denominator
    again = graphs.reestimate(["ab", "b", "b", "b"])
    costs = {(0, 4): math.log(4 * 4), (2, 3): math.log(4 * 4 / 3)}
    assert dict(all_paths(again.denominator_fst, 2)) == pytest.approx(costs)
    assert again.pdfs == graphs.pdfs


def test_phone_lm_that_forgets_the_last_phone(tmp_path):
    unigram = "0 0 1 1 1\n0 0 2 2 2\n0 4\n"
    graphs = GraphCompiler.from_kaldi(by_hand(tmp_path, {"phone_lm.fst": unigram}), LEXICON)
    costs = {pdfs: cost - 4 - math.log(4) for pdfs, cost in all_paths(graphs.denominator_fst, 2)}
    expected = {(0, 1): 1, (2, 3): 2, (0, 0): 2, (0, 4): 3, (2, 0): 3, (2, 2): 4}
    assert costs == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"tree": None}, FileNotFoundError, "no `tree`"),
        ({"phones.txt": None}, FileNotFoundError, "no phones.txt"),
        ({"tree": tree(f"SE 2 [ 1 ] {{ CE 0 {TREE} }}", "3 1")}, ValueError, "a triphone tree"),
        ({"tree": tree(window="2 0")}, ValueError, "right or wide context"),
        (
            {"final.mdl": model(TWO_STATES.format(0, 1), TRIPLES, "Triples")},
            ValueError,
            "does not have the chain topology",
        ),
        ({"tree": tree(TREE.replace("CE 4", "CE 0"))}, ValueError, "gives phone 2 the pdf 0"),
        ({"tree": tree("TE 1 2 ( NULL CE 0 )")}, ValueError, "gives phone 2 no pdf"),
        ({"tree": tree()[:60]}, cc.FormatError, "tree, byte"),
        ({"tree": tree("TE 1 2000000000 ( CE 0")}, cc.FormatError, "expected a node"),
        ({"tree": tree("SE 7 [ 1 ] { CE 0 CE 1 }")}, cc.FormatError, "place 7 of 2"),
        ({"tree": tree("CE 99999999999")}, cc.FormatError, "tree, byte"),
        ({"phones.txt": "<eps> 0\na 1\nb 2\nc 3\n"}, ValueError, "lists 3 phones.* has 2"),
        ({"phones.txt": "<eps> 0\na 1\nb 1\n"}, cc.FormatError, "line 3"),
        ({"phones.txt": "<eps> 0\na 1\nB 2\n"}, ValueError, "'b', in 'ab'.*Case matters"),
        ({"den.fst": "0 0 9\n0\n"}, ValueError, "not a graph of this model's 5 pdfs"),
    ],
)
def test_unusable_folder(tmp_path, changes, error, message):
    with pytest.raises(error, match=message):
        GraphCompiler.from_kaldi(by_hand(tmp_path, changes), LEXICON)


def test_phones_get_their_place_in_the_word():
    plain = GraphCompiler.from_kaldi(MODEL, TONES_LEXICON)
    placed = {"up": "DO_B RE_I MI_E", "stop": "LA_S"}
    explicit = GraphCompiler.from_kaldi(MODEL, placed, silence="SIL", oov="stop")
    assert fingerprint(explicit, ["up new up"]) == fingerprint(plain, ["up stop up"])


@pytest.mark.parametrize("removed", [{}, {"am/phone_lm.fst": None}], ids=str)
def test_numerators_are_parts_of_the_models_own_denominator(tmp_path, removed):
    graphs = GraphCompiler.from_kaldi(changed_model(tmp_path, removed), TONES_LEXICON)
    den = cc.Fst.read(MODEL / "am/den.fst")
    assert graphs.denominator_fst.to_bytes() == den.to_bytes()
    paths = all_paths(graphs.supervision(["stop go"]).fsts[0], 6)
    assert 1 < len(paths) == len(set(paths))
    assert set(paths) < set(all_paths(den, 6))


def test_denominator_of_the_phone_lm_is_kaldis(tmp_path):
    graphs = GraphCompiler.from_kaldi(changed_model(tmp_path, {"am/den.fst": None}), TONES_LEXICON)
    ours = dict(all_paths(graphs.denominator_fst, 5))
    theirs = dict(all_paths(cc.Fst.read(MODEL / "am/den.fst"), 5))
    # Kaldi rounds each of a path's six weights to 0.01.
    assert ours == pytest.approx(theirs, abs=6 * 0.005)


def test_new_words_back_off_in_the_models_lm(tmp_path):
    lexicon = {"odd": "MI MI MI MI"}
    graphs = GraphCompiler.from_kaldi(MODEL, lexicon)
    with pytest.raises(ValueError, match=r"n-gram '<s> MI_B'.*backoff"):
        graphs.supervision(["odd"])
    assert list(graphs.supervision(["odd"], unseen="backoff").min_lengths) == [4]
    graphs = GraphCompiler.from_kaldi(changed_model(tmp_path, {"am/phone_lm.fst": None}), lexicon)
    with pytest.raises(ValueError, match="call reestimate"):
        graphs.supervision(["odd"], unseen="backoff")


@pytest.mark.parametrize("removed", [[], ["den"], ["phone_lm"], ["den", "phone_lm"]], ids=str)
def test_copies_need_no_model(tmp_path, removed):
    folder = changed_model(tmp_path, {f"am/{name}.fst": None for name in removed})
    graphs = GraphCompiler.from_kaldi(folder, TONES_LEXICON)
    GraphCompiler.estimate(["ab"]).save(tmp_path / "graphs")
    graphs.save(tmp_path / "graphs")
    folder.rename(tmp_path / "moved")
    assert (tmp_path / "graphs/phone_lm.fst").exists() == ("phone_lm" not in removed)
    expected = graphs.supervision(["stop go"]).fsts[0].to_bytes()
    for copy in (GraphCompiler.load(tmp_path / "graphs"), pickle.loads(pickle.dumps(graphs))):
        assert copy.pdfs == graphs.pdfs
        assert copy.supervision(["stop go"]).fsts[0].to_bytes() == expected


def compile_train_graphs(tmp_path, digits, text):
    """Writes the tables `text` and `graphs`, and returns {word id: word}."""
    ids = dict(map(str.split, (digits / "lang/words.txt").read_text().splitlines()))
    lines = (f"{key} {' '.join(ids[word] for word in text[key].split())}\n" for key in text)
    (tmp_path / "text").write_text("".join(lines))
    inputs = [digits / name for name in ("exp/tree", "exp/final.mdl", "lang/L.fst")]
    scales = ["--transition-scale=1", "--self-loop-scale=1"]
    run_kaldi(tmp_path, "compile-train-graphs", *scales, *inputs, "ark:text", "ark:graphs")
    return {int(number): word for word, number in ids.items()}


def test_training_graphs_score_as_compile_train_graphs(tmp_path):
    digits, frames = shared_path("data/kaldi_digits"), 60
    text = read_transcripts(digits / "data/test/text") | {"unknown": "one <unk> one"}
    compile_train_graphs(tmp_path, digits, text)

    graphs = GraphCompiler.from_kaldi(digits / "vosk", digits / "lexicon.txt")
    any_pdfs = cc.Fst.from_arcs([(0, 0, pdf + 1, 0) for pdf in range(graphs.num_pdfs)], {0: 0})
    transition_model = kaldi.read_transition_model(digits / "exp/final.mdl")
    converter = TrainingGraphConverter(transition_model, any_pdfs)
    theirs = converter.supervision(dict(kaldi.read_fsts(f"ark:{tmp_path}/graphs")))
    output = np.random.default_rng(0).normal(0, 2, (len(text), frames, graphs.num_pdfs))
    # L.fst pays a half wherever silence may come, and Kaldi rounds that cost to 1/1024.
    half = round(math.log(0.5) * 1024) / 1024
    silences = [half * (len(words.split()) + 1) for words in text.values()]
    ours = scores(graphs.supervision(text), output) + silences
    np.testing.assert_allclose(ours, scores(theirs, output), atol=1e-4)


def test_word_times_are_those_of_kaldis_ctm(tmp_path):
    pytest.importorskip("kaldi_native_fbank")
    read_audio = pytest.importorskip("soundfile").read
    digits = shared_path("data/kaldi_digits")
    text = read_transcripts(digits / "data/test/text")
    chain_model = kaldi.ChainModel.load(digits)
    wavs = dict(map(str.split, (digits / "data/test/wav.scp").read_text().splitlines()))
    outputs = {key: chain_model.outputs(*read_audio(digits / wavs[key])) for key in text}
    kaldi.write_matrices(f"ark:{tmp_path}/outputs", outputs)
    words = compile_train_graphs(tmp_path, digits, text)
    mdl, boundaries = digits / "exp/final.mdl", digits / "lang/phones/word_boundary.int"
    search = ["--acoustic-scale=1", "--transition-scale=0", "--self-loop-scale=0", "--beam=1000"]
    run_kaldi(
        tmp_path, "align-compiled-mapped", *search, mdl, "ark:graphs", "ark:outputs", "ark:ali"
    )
    run_kaldi(tmp_path, "linear-to-nbest", "ark:ali", "ark:text", "", "", "ark:paths")
    run_kaldi(tmp_path, "lattice-align-words", boundaries, mdl, "ark:paths", "ark:words")
    ctm = run_kaldi(tmp_path, "nbest-to-ctm", "--frame-shift=1", "ark:words", "-").stdout
    theirs = [
        (key, words[int(word)], float(start), float(start) + float(length))
        for key, _, start, length, word in map(str.split, ctm.splitlines())
    ]

    graphs = GraphCompiler.from_kaldi(digits, digits / "lexicon.txt")
    ours = [
        (key, word.label, word.start, word.end)
        for key in text
        for word in graphs.align([text[key]], outputs[key][None])[0].words
    ]
    assert len(ours) == 100
    assert ours == theirs
