"""Lexicons as they are published, and transcripts that do not fit them."""

import gzip
import math
import pickle
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner

import chaincore as cc
from chaincore.cli import main
from chaincore.prepare import GraphCompiler, Pronunciation, read_lexicon, read_transcripts

CAT, AT = ("K", "AE", "T"), ("AE", "T")
PLAIN = {"cat": [CAT], "at": [AT]}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="lexicon.txt", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return name


def make_graphs(*options):
    return CliRunner().invoke(main, ["make-graphs", "text", "graphs", *options])


@pytest.mark.parametrize(
    ("text", "probabilities"),
    [
        ("cat 1 K AE T\nat 1 AE T", [1, 1]),
        ("cat 1.0\tK AE T\nat 1.0\tAE T", [1, 1]),
        ("cat 1\tK AE T\nat 1\tAE T", [1, 1]),
        ("cat 0.4 K AE T\nat 1 AE T", [0.4, 1]),
        ("cat 0.4 K AE T\nat AE T", [0.4, None]),
        ("cat .5 K AE T\nat 1e-05 AE T", [0.5, 1e-5]),
        ("cat 1 0.20 1.00 1.10 K AE T\nat 0.5 0.01 2 1 AE T", [1, 0.5]),
        ("cat\t0.99\t0.2\t1.0\t1.1\tK AE T\nat\tAE T", [0.99, None]),
        ("cat\t1\t0.2\t1.0\t1.1\tK AE T\nat\tAE T", [1, None]),
        ("cat\t1\tK AE T\nat\tAE T", [1, None]),
        ("cat 0.5\tK\tAE\tT\nat\t1.0  0.4 AE\tT", [0.5, 1]),
        ("cat\t1.0\tK AE T #1\nat\t1.0\tAE T", [1, 1]),
        ("cat K AE T #1\nat AE T #12", [None, None]),
        ("cat cat K AE T\nat at AE T", [None, None]),
        ("\ufeffcat \ufeffcat K AE T\nat at AE T", [None, None]),
        ("cat (1)\tK AE T\nat\tAE T", [None, None]),
        ("cat cat\tK AE T\nat at\tAE T", [None, None]),
        ("## Date: 1998\n##\n# my words\ncat K AE T\t# an animal\nat AE T #note", [None, None]),
    ],
)
def test_layouts_of_one_lexicon(text, probabilities):
    lexicon = read_lexicon(saved(text))
    assert lexicon == PLAIN
    assert [getattr(ways[0], "probability", None) for ways in lexicon.values()] == probabilities


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("feu f 2\neux 2\neuro 2 R o", {"feu": "f 2", "eux": "2", "euro": "2 R o"}),
        ("y 1\nyt 1 t\nty t 1\nda d a", {"y": "1", "yt": "1 t", "ty": "t 1", "da": "d a"}),
        ("y 1 1\nyt 1 1 t\neux 1 2\nfeu 1 f 2", {"y": "1", "yt": "1 t", "eux": "2", "feu": "f 2"}),
        ("on 1 2\nno 2 1", {"on": "1 2", "no": "2 1"}),
        ("ice cream\tAY S K R IY M\nat\tAE T", {"ice cream": "AY S K R IY M", "at": "AE T"}),
        (
            "ice cream\tAY S\n<unk> spn\nat AE T",
            {"ice cream": "AY S", "<unk>": "spn", "at": "AE T"},
        ),
        ("ice cream\t0.5\tAY S\nat\t1.0\tAE T", {"ice cream": "AY S", "at": "AE T"}),
        ("ice cream 1\tAY S\nat 1\tAE T\na 1\tAH", {"ice cream": "AY S", "at": "AE T", "a": "AH"}),
        ("at 1\tAE T\na 0.5\tAH\n<unk> spn", {"at": "AE T", "a": "AH", "<unk>": "spn"}),
        ("a a\ta a\nb\tb", {"a a": "a a", "b": "b"}),
        (
            "formula 1\tF W\nweb 2.0\tW\nat\tAE T",
            {"formula 1": "F W", "web 2.0": "W", "at": "AE T"},
        ),
        ("new\u00a0york\tN Y\n東\u3000京\tt k", {"new\u00a0york": "N Y", "東\u3000京": "t k"}),
        ("東\u3000t o\n音\u3000o t\nと\u00a0t\u00a0o", {"東": "t o", "音": "o t", "と": "t o"}),
        (
            "# H A SH\nash A SH\nha H A\n## spn",
            {"#": "H A SH", "ash": "A SH", "ha": "H A", "##": "spn"},
        ),
        ("ni n #1 i #2\nhao h ao #1", {"ni": "n #1 i #2", "hao": "h ao #1"}),
        ("at at AE T\nta ta T AE\n<unk> spn", {"at": "AE T", "ta": "T AE", "<unk>": "spn"}),
        ("a a b\nb b a", {"a": "a b", "b": "b a"}),
    ],
)
def test_what_only_looks_like_another_layout(text, expected):
    lexicon = read_lexicon(saved(text))
    assert {word: " ".join(*ways) for word, ways in lexicon.items()} == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("at AE T\nnew\u00a0york N Y", r"line 2: U\+00A0 after 'new' .* put a tab"),
        ("at AE T\n東\u3000京 t k", r"line 2: U\+3000"),
        ("at 1.0 AE T\ncat 0 K AE T", "line 2: .*above 0 and at most 1, got 0"),
        ("cat 1.5 K AE T", "line 1: .*got 1.5"),
        ("cat -0.7 K AE T", "line 1: .*got -0.7"),
        ("cat 0,4 K AE T", "line 1: .*decimal point"),
        ("cat 0.4", "line 1: .*no phones"),
        ("cat 1 0.5 0.5 0.5 0.5 K", "line 1: expected a phone .* 0.5"),
        ("cat 1 7 3\nat 1 3", "line 1: .*probability or a phone's id"),
        ("da 0.5 d a\nyt 1 t\nty t 1", "line 2: 1 may be a probability or a phone"),
        ("at 1.0 AE T\ncat NaN K AE T", "line 2: expected a phone .* NaN"),
        ("at 1.0 AE T\nice cream 1.0 AY S", "line 2: expected a phone .* 1.0"),
        ('"cat"\t"K AE T"', "looks like CSV"),
        ("cat,K AE T\na,AH", "looks like CSV"),
        ('"cat";"K AE T"', "looks like CSV"),
    ],
)
def test_what_cannot_be_read(text, message):
    with pytest.raises(cc.FormatError, match=f"lexicon.txt.*{message}"):
        read_lexicon(saved(text))


@pytest.mark.parametrize(
    ("text", "phones", "message"),
    [
        ("sunset s a n # s e t", "s a n", "line 1: what follows '#' .* looks like phones"),
        ("sunset S AH N # S EH T\nset S EH T", "S AH N", "looks like phones"),
        ("cat 1 K AE T\nat AE T\na AH", "1 K AE T", "line 1: the 1 .* is read as a phone"),
        ("cat 12 K AE T\nat 7 AE T", "12 K AE T", "line 1 and 1 more: .* a count"),
        (
            "ice 1.0\tcream\tAY S\nat 1.0\tAE T\na 1.0\tAH",
            "cream AY S",
            "line 1: .* several columns",
        ),
        ("word\tpronunciation\ncat\tK AE T", "pronunciation", "line 1: .* a heading"),
        ("".join(f"w{n}\t/w{n}/\n" for n in range(200)), "/w0/", "spaces between phones"),
        ("<eps> 0\ncat 1\nat 2\n#0 3", "0", "line 1: .* a symbol table, such as words.txt"),
        ("cat\tK AE T\tnoun", "K AE T noun", "several columns"),
        ("cat K\tAE T\nkay K EY\nat AE T", "K AE T", "line 1: .* read as a word and phones"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubt_is_told(text, phones, message):
    with pytest.warns(cc.ChainWarning, match=message):
        assert next(iter(read_lexicon(saved(text)).values())) == [tuple(phones.split())]


def first_phone_shares(graphs):
    """Of a monophone denominator, where the label 2i + 1 enters phone i."""
    den = graphs.denominator_fst
    arcs = den.arcs[den.arcs["src"] == den.start].tolist()
    return {graphs.phones[label // 2]: math.exp(-cost) for _, _, label, cost in arcs}


@pytest.mark.parametrize(
    "lexicon",
    [
        lambda: saved("a 1 AH\na 0.25 EY\na 0.1 EY"),
        lambda: saved("a\t0.8\t0.1\t1.0\t1.0\tAH\na(2)\t0.2\t0.1\t1.0\t1.0\tEY"),
        lambda: pickle.loads(pickle.dumps(read_lexicon(saved("a AH\na 0.25 EY")))),
        lambda: {"a": [["AH"], Pronunciation("EY", 0.25)]},
        lambda: {"a": "AH", "a(2)": Pronunciation(["EY"], 0.25)},
    ],
)
def test_a_probability_is_the_pronunciations_share(lexicon):
    graphs = GraphCompiler.estimate(["a"], lexicon(), context="monophone")
    assert first_phone_shares(graphs) == pytest.approx({"AH": 0.8, "EY": 0.2})
    graphs.save("first")
    pickle.loads(pickle.dumps(GraphCompiler.load("first"))).save("second")
    assert Path("second/graphs.json").read_text() == Path("first/graphs.json").read_text()
    assert '"probabilities": [["a", [' in Path("second/graphs.json").read_text()


def test_equal_probabilities_give_the_plain_lexicons_folder():
    for folder, text in (("plain", "a AH\na EY\nb B"), ("equal", "a 0.3 AH\na 0.3 EY\nb 1 B")):
        GraphCompiler.estimate(["a b"], saved(text)).save(folder)
    for path in Path("plain").iterdir():
        assert path.read_bytes() == Path("equal", path.name).read_bytes()


def test_the_least_likely_way_still_has_a_path():
    lexicon = {"a": [["AH"], Pronunciation("EY", 1e-300)]}
    graphs = GraphCompiler.estimate(["a a a a"], lexicon, context="monophone")
    assert set(first_phone_shares(graphs)) == {"AH", "EY"}


def test_words_with_spaces_in_transcripts():
    path = saved("ice cream\tA B C\nice\tA\nnew\u00a0york\tN Y\nice ice\tA B C A B C\n")
    transcripts = ["ice cream ice", ["ice cream"], "new\u00a0york", "ice ice", ["ice ice"]]
    graphs = GraphCompiler.estimate(transcripts, path)
    assert graphs.phones == tuple("ABCNY")
    graphs.save("graphs")
    sup = GraphCompiler.load("graphs").supervision(transcripts)
    assert sup.min_lengths.tolist() == [4, 3, 2, 2, 6]


def test_gzipped_files():
    Path("lexicon.txt.gz").write_bytes(packed := gzip.compress(b"cat K AE T\nat AE T\n"))
    assert read_lexicon("lexicon.txt.gz") == PLAIN
    assert read_transcripts("lexicon.txt.gz") == {"cat": "K AE T", "at": "AE T"}
    Path("cut.gz").write_bytes(packed[:-5])
    with pytest.raises(cc.FormatError, match=r"cut\.gz.*cut short"):
        read_lexicon("cut.gz")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings(encoding):
    saved("A AH\nDÉJÀ D EY\n", encoding=encoding)
    with pytest.raises(cc.FormatError, match=r"line \d is not UTF-8 .*`encoding`"):
        read_lexicon("lexicon.txt")
    assert list(read_lexicon("lexicon.txt", encoding=encoding)) == ["A", "DÉJÀ"]
    for option, of_text in (("--encoding", encoding), ("--lexicon-encoding", "utf-8")):
        saved("u1 DÉJÀ A\n", "text", of_text)
        assert "3 phones" in make_graphs("--lexicon=lexicon.txt", option, encoding).stdout


def test_a_wrong_encoding():
    with pytest.raises(ValueError, match="got 'utf-9'"):
        read_lexicon(saved("a b"), encoding="utf-9")
    with pytest.raises(cc.FormatError, match="is not utf-16 text"):
        read_lexicon(saved("a b"), encoding="utf-16")


def test_the_command_counts_and_names_unknown_words():
    saved("u1 THE CAT\nu2 THE DOG THE\n", "text")
    result = make_graphs("--oov=<unk>", "--lexicon", saved("the D A\ncat K A T\n<unk> SPN\n"))
    assert result.exit_code == 0
    assert "5 of 5 words (3 distinct)" in result.stderr
    assert "'THE' (3), 'CAT' (1), 'DOG' (1). Case matters: the lexicon has 'the'" in result.stderr


def test_only_a_majority_of_unknown_words_is_a_chain_warning():
    with pytest.warns(UserWarning, match=r"1 of 3 words .* 'dog' \(1\)"):
        graphs = GraphCompiler.estimate(["cat dog at"], PLAIN, oov="at", smoothing=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        graphs.supervision(["cat dog at"])
    with pytest.warns(cc.ChainWarning, match="2 of 3 words"):
        graphs.supervision(["CAT AT at"])


@pytest.mark.parametrize("line", ["u{},the cat", '"u{}";"the cat"', "u{}|the cat", "u{}, the cat"])
def test_transcripts_saved_as_csv(line):
    with pytest.warns(cc.ChainWarning, match="text looks like CSV"):
        read_transcripts(saved(f"{line.format(1)}\n{line.format(2)}\n", "text"))


def test_commas_that_are_no_csv():
    assert read_transcripts(saved("a,1\tthe cat\nu2 oh, no\n")) == {
        "a,1": "the cat",
        "u2": "oh, no",
    }


@pytest.mark.parametrize(
    ("phones", "transcript", "count"),
    [
        (["\u095c"], "\u095c", 1),
        (["\u0921", "\u095c", "\u093e"], "\u0921\u095c\u093e", 3),
        (["\u0921", "\u093c"], "\u095c", 2),
        (["e", "\u0301"], "é", 2),
        (["ɛ\u0303", "b"], "bɛ\u0303", 2),
    ],
)
def test_characters_that_unicode_composes_otherwise(phones, transcript, count):
    graphs = GraphCompiler.estimate([transcript], phones=phones)
    assert graphs.supervision([transcript]).min_lengths.tolist() == [count]


def test_an_empty_transcript_needs_silence_or_a_blank():
    transcripts = {"u1": "cat", "u2": ""}
    with pytest.raises(ValueError, match="utterance 'u2': the transcript is empty"):
        GraphCompiler.estimate(transcripts, PLAIN).supervision(transcripts)
    for options in ({"silence": "SIL"}, {"topology": "ctc"}):
        graphs = GraphCompiler.estimate(transcripts, PLAIN, **options)
        alignment = cc.align(graphs.supervision([""]), [[[0.0] * graphs.num_pdfs] * 4])
        assert alignment.status.tolist() == [cc.Status.OK]
