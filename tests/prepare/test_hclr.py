"""Models with HCLr.fst and no tree, against the same models with their trees and lexicons."""

import pickle
import random

import numpy as np
import pytest

from chaincore import ChainOptions, ChainScorer, ChainWarning, FormatError, Fst, kaldi
from chaincore._graphs import parts_of
from chaincore.prepare import GraphCompiler
from tests.kaldi.lookahead import small_digits, small_model, small_tones
from tests.kaldi.samples import run_kaldi
from tests.kaldi.tones import MODEL, TONES, stored, write_files
from tests.outside import shared_path

TEXT = kaldi.DataFolder(TONES / "data").transcripts
SHAPES = [{}, {"symbols_in_header": True, "fork": True}]


@pytest.fixture(scope="module", params=SHAPES, ids=["plain", "as published"])
def tones(tmp_path_factory, request):
    return small_tones(tmp_path_factory.mktemp("small") / "tones", **request.param)


@pytest.fixture
def changed(tmp_path, tones):
    return lambda files: write_files(write_files(tmp_path, {"m": tones}) / "m", files)


def lexicon_of(graphs):
    lexicon = parts_of(graphs).speller.lexicon
    return {w: {" ".join(p.split("_")[0] for p in way) for way in lexicon[w]} for w in lexicon}


def word_times(graphs, text, outputs):
    alignments = (graphs.align([text[key]], outputs[key][None])[0] for key in text)
    return [(word.label, word.start, word.end) for each in alignments for word in each.words]


def objective(graphs, text, outputs):
    graphs = graphs.reestimate(text, order=2)
    scorer = ChainScorer(ChainOptions(), graphs.denominator)
    for key, output in outputs.items():
        scorer.add(graphs.supervision([text[key]], [len(output)]), output[None])
    return scorer.totals["output"].log_prob


def assert_are_alike(small, with_tree, text, outputs):
    assert word_times(small, text, outputs) == word_times(with_tree, text, outputs)
    assert objective(small, text, outputs) == pytest.approx(objective(with_tree, text, outputs))


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"graph/phones.txt": None},
        {"graph/phones.txt": "<eps> 0\nstale 1"},
        {"am/tree": MODEL / "am/tree"},
    ],
)
def test_graphs_are_those_of_the_tree_and_the_lexicon(changed, files):
    small = GraphCompiler.from_kaldi(changed(files))
    with_tree = GraphCompiler.from_kaldi(MODEL, TONES / "lexicon.txt")
    assert_are_alike(small, with_tree, TEXT, stored("outputs"))


def test_a_biphone_model_of_real_speech(tmp_path):
    pytest.importorskip("kaldi_native_fbank")
    top, folder = shared_path("data/kaldi_digits"), small_digits(tmp_path / "small")
    model, data = kaldi.ChainModel.load(folder), kaldi.DataFolder(top / "data/test")
    outputs = {key: model.outputs(*data[key]) for key in data}
    with_tree = GraphCompiler.from_kaldi(top / "vosk", top / "lexicon.txt")
    assert_are_alike(GraphCompiler.from_kaldi(folder), with_tree, data.transcripts, outputs)


@pytest.mark.parametrize("shape", SHAPES)
def test_homophones_prefixes_and_variants_are_recovered(tmp_path, shape):
    rng, sounds = random.Random(0), ["DO", "RE", "MI", "FA"]
    lexicon = {
        f"w\xf6rd{n}": {
            " ".join(rng.choices(sounds, k=rng.randint(1, 5))) for _ in range(n % 3 + 1)
        }
        for n in range(300)
    }
    lines = "".join(f"{word} {way}\n" for word, ways in lexicon.items() for way in sorted(ways))
    write_files(tmp_path, {"lexicon": lines})
    folder = small_model(tmp_path / "small", MODEL, tmp_path / "lexicon", **shape)
    assert lexicon_of(GraphCompiler.from_kaldi(folder)) == lexicon


def test_a_lexicon_adds_words_and_the_graphs_are_stored(tmp_path, tones):
    outputs, own = stored("outputs"), GraphCompiler.from_kaldi(tones)
    expected = word_times(own, {"utt5": "stop go"}, outputs)
    own.save(tmp_path / "saved")
    for graphs in GraphCompiler.load(tmp_path / "saved"), pickle.loads(pickle.dumps(own)):
        assert word_times(graphs, {"utt5": "stop go"}, outputs) == expected
    other = GraphCompiler.from_kaldi(tones, {"halt": "LA", "walk": "FA DO"})
    times = word_times(other, {"utt5": "halt walk"}, outputs)
    assert [each[1:] for each in times] == [each[1:] for each in expected]


def test_a_word_that_loops_over_phones_is_left_out(changed):
    """The transition-ids 2, 4 and 12 enter the phones 1, 2 and 6."""
    folder = changed({"graph/Gr.fst": None, "graph/words.txt": "a 1\n<unk> 2\n"})
    arcs = [(0, 0, 4, 0), (0, 1, 12, 0), (1, 1, 4, 0), (1, 1, 12, 0), (1, 0, 2, 0)]
    Fst.from_arcs(arcs, {0: 0}, output_labels=[1, 2, 0, 0, 0]).write(folder / "graph/HCLr.fst")
    with pytest.warns(ChainWarning, match="Gr.fst is missing"):
        assert lexicon_of(GraphCompiler.from_kaldi(folder)) == {"a": {"DO"}}


def test_a_triphone_graph_is_refused(changed):
    """The transition-ids 2 and 4 enter phone 1 before different phones."""
    model = changed({})
    topology = run_kaldi("copy-transition-model", "--binary=false", MODEL / "am/final.mdl", "-")
    text = topology.stdout.decode()
    by_right = "SE 2 [ 1 ] { TE -1 2 ( CE 0 CE 1 ) TE -1 2 ( CE 2 CE 3 ) }"
    files = {
        "topo": text[text.index("<Topology>") : text.index("<Tuples>")],
        "tri": f"ContextDependency 3 1 ToPdf {by_right} EndContextDependency ",
    }
    write_files(model, files)
    run_kaldi("nnet3-am-copy", "--raw=true", MODEL / "am/final.mdl", model / "raw")
    run_kaldi("nnet3-am-init", *(model / n for n in ("tri", "topo", "raw", "am/final.mdl")))
    write_files(model, {"graph/disambig_tid.int": ""})
    graph = Fst.from_arcs([(0, 0, 2, 0), (0, 0, 4, 0)], {0: 0}, output_labels=[1, 2])
    graph.write(model / "graph/HCLr.fst")
    with pytest.raises(ValueError, match="as with a triphone tree"):
        GraphCompiler.from_kaldi(model)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"graph/disambig_tid.int": "7\n"}, "is not this model's"),
        ({"graph/disambig_tid.int": "#0\n"}, "list of whole numbers"),
        ({"graph/HCLr.fst": None}, "no `tree` beside final.mdl, and no HCLr.fst"),
        ({"graph/HCLr.fst": None, "am/tree": MODEL / "am/tree"}, "give its lexicon"),
    ],
)
def test_a_folder_that_cannot_work_says_why(changed, files, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        GraphCompiler.from_kaldi(changed(files))


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")
def test_random_graphs_give_a_lexicon_or_an_error(changed):
    folder = changed({"graph/Gr.fst": None, "graph/words.txt": "a 1\nb 2\n"})
    write_files(folder, {"graph/disambig_tid.int": "51\n"})
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(30):
        arcs = [(*rng.integers(0, 6, 2), rng.choice([0, 1, 2, 4, 12, 51]), 0) for _ in range(7)]
        words = rng.choice([0, 0, 1, 2], 7)
        Fst.from_arcs(arcs, {0: 0, 3: 0}, output_labels=words).write(folder / "graph/HCLr.fst")
        try:
            outcomes.add(all(lexicon_of(GraphCompiler.from_kaldi(folder)).values()))
        except FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
