"""Lexicons and transcripts as people save them."""

import unicodedata

import pytest

import chaincore as cc
from chaincore.prepare import GraphCompiler, read_lexicon, read_transcripts

LEXICON = "café k a f e\nread r i d\nread r ɛ d\n東京 t o k j o\n"
TEXT = "u1 read café\nu2 東京 read\n=SUM(A1) café\n"


def saved_files(folder, text, lexicon):
    folder.mkdir()
    (folder / "text").write_bytes(text.encode())
    (folder / "lexicon.txt").write_bytes(lexicon.encode())
    graphs = GraphCompiler.estimate(read_transcripts(folder / "text"), folder / "lexicon.txt")
    graphs.save(folder / "graphs")
    return {path.name: path.read_bytes() for path in (folder / "graphs").iterdir()}


HABITS = {
    "tabs": lambda text: text.replace(" ", "\t"),
    "aligned": lambda text: text.replace(" ", "   ").replace("\n", " \n "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "joined": lambda text: text.replace("\n", "\n\ufeff"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\t\n"),
    "no last newline": str.rstrip,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "variants": lambda text: text.replace("read", "read(2)", 1),
}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_habits_give_the_clean_files_result(tmp_path, habit):
    clean = saved_files(tmp_path / "clean", TEXT, LEXICON)
    assert saved_files(tmp_path / "the téxt", habit(TEXT), LEXICON) == clean
    assert saved_files(tmp_path / "lexicon", TEXT, habit(LEXICON)) == clean


def test_order_and_repeats_in_a_lexicon_do_not_matter(tmp_path):
    shuffled = "".join(reversed(LEXICON.splitlines(keepends=True))) + "read r i d\n"
    assert saved_files(tmp_path / "a", TEXT, shuffled) == saved_files(tmp_path / "b", TEXT, LEXICON)


def test_cmudicts_comments(tmp_path):
    path = tmp_path / "cmudict"
    path.write_text(";;; notice\n;SEMI  S EH1\naalto AA1 # name\naalto(2) AE1\nc# c #\n(1) W\n")
    assert read_lexicon(path) == {
        ";SEMI": [("S", "EH1")],
        "aalto": [("AA1",), ("AE1",)],
        "c#": [("c", "#")],
        "(1)": [("W",)],
    }


def test_an_utterance_may_have_no_words(tmp_path):
    (tmp_path / "text").write_text("u1\nu2 a  b\n")
    assert read_transcripts(tmp_path / "text") == {"u1": "", "u2": "a b"}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_lexicon, b"a x\n\nb\n", "line 3: .*'b' has no phones"),
        (read_lexicon, b"a x\0\n", "line 1: .*control character"),
        (read_lexicon, b"\n", "found none"),
        (read_lexicon, b"\xd6\xfd\xb2\x7e\x06\0\0\0vector", "got a compiled FST"),
        (read_lexicon, "é x\n".encode("latin-1"), "is not UTF-8"),
        (read_transcripts, "u a\n".encode("utf-16"), "is not UTF-8"),
        (read_transcripts, b"u a\nu b\n", "line 2: the utterance id 'u' is used twice"),
        (read_transcripts, b"u1,a\nu2,b\n", "found no word.*CSV"),
    ],
)
def test_bad_files(tmp_path, read, content, message):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(cc.FormatError, match=f"bad.txt.*{message}"):
        read(tmp_path / "bad.txt")
