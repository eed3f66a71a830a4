"""Output labels, symbol tables and look-ahead files, against OpenFst itself."""

import os
import pickle
import subprocess

import numpy as np
import pytest

import chaincore as cc
from chaincore._fst import read_symbol_tables
from tests.outside import kaldi_program

TEXT = b"0\t1\t3\t2\t0.5\n0\t2\t1\t0\n1\t2\t0\t1\t1.5\n1\t0\t2\t2\n2\t0.25\n"
WORDS = {0: "<eps>", 1: "né", 2: "on"}


def openfst(program, *arguments):
    path = kaldi_program(program)
    plugins = {"LD_LIBRARY_PATH": str(path.parents[1] / "lib" / "fst")}
    command = [path, *arguments]
    return subprocess.run(command, env=os.environ | plugins, capture_output=True, check=True).stdout


def rows(fst):
    pairs = zip(fst.arcs.tolist(), fst.output_labels.tolist(), strict=True)
    return [(src, dst, label, output, cost) for (src, dst, label, cost), output in pairs]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transducers")
    (folder / "text").write_bytes(TEXT)
    (folder / "words").write_text("".join(f"{word} {n}\n" for n, word in WORDS.items()), "utf-8")
    openfst("fstcompile", "--keep_state_numbering", folder / "text", folder / "vector")
    for kind in ("const", "olabel_lookahead"):
        openfst("fstconvert", f"--fst_type={kind}", folder / "vector", folder / kind)
    return folder


@pytest.mark.parametrize("kind", ["text", "vector", "const"])
def test_output_labels_are_kept_on_request(folder, kind):
    fst = cc.Fst.read(folder / kind, keep_output_labels=True)
    assert rows(fst) == [(0, 1, 3, 2, 0.5), (0, 2, 1, 0, 0), (1, 2, 0, 1, 1.5), (1, 0, 2, 2, 0)]
    pickle.loads(pickle.dumps(fst)).write(folder / "copy")
    assert openfst("fstprint", folder / "copy") == TEXT
    assert cc.Fst.read(folder / kind).output_labels.tolist() == [3, 1, 0, 2]


def test_from_arcs_keeps_each_output_with_its_arc():
    fst = cc.Fst.from_arcs([(1, 0, 5, 0), (0, 1, 6, 0)], {0: 0}, output_labels=[7, 8])
    assert rows(fst) == [(0, 1, 6, 8, 0), (1, 0, 5, 7, 0)]
    for outputs, message in (([7], "2 arcs"), ([7, -1], "negative output label")):
        with pytest.raises(ValueError, match=message):
            cc.Fst.from_arcs(fst.arcs, {}, output_labels=outputs)


def test_a_look_ahead_fst_is_the_one_that_it_wraps(folder):
    printed = openfst("fstprint", folder / "olabel_lookahead")
    ours, theirs = (
        cc.Fst.read(source, keep_output_labels=True)
        for source in (folder / "olabel_lookahead", printed)
    )
    assert (rows(ours), ours.finals) == (rows(theirs), theirs.finals)
    whole = (folder / "olabel_lookahead").read_bytes()
    for size in range(1, len(whole)):
        with pytest.raises(cc.FormatError, match="cut short"):
            cc.Fst.read(whole[:size])


@pytest.fixture(scope="module")
def grammar(folder):
    """As Vosk's Gr.fst: of the type ngram, with the words in its header."""
    (folder / "lm").write_text("0 1 <eps> <eps>\n1 1 né né\n1 1 on on\n1\n", "utf-8")
    tables = [f"--{side}symbols={folder / 'words'}" for side in "io"]
    openfst("fstcompile", *tables, "--keep_osymbols", folder / "lm", folder / "G.fst")
    openfst("fstconvert", "--fst_type=ngram", folder / "G.fst", folder / "Gr.fst")
    return folder / "Gr.fst"


def test_symbol_tables(folder, grammar):
    assert read_symbol_tables(grammar) == read_symbol_tables(folder / "G.fst") == (None, WORDS)
    assert read_symbol_tables(folder / "olabel_lookahead") == (None, None)
    with pytest.raises(cc.FormatError, match="not UTF-8"):
        read_symbol_tables(grammar.read_bytes().replace("é".encode(), b"\xe9\xe9"))


def test_random_damage_never_crashes(rng, folder, grammar):
    def read(data):
        return cc.Fst.read(data, keep_output_labels=True).to_bytes()

    for path, reader in ((folder / "olabel_lookahead", read), (grammar, read_symbol_tables)):
        clean, outcomes = np.frombuffer(path.read_bytes(), np.uint8), set()
        for _ in range(2000):
            data = clean.copy()
            data[rng.integers(len(data), size=2)] = rng.choice([0, 1, 2, 64, 127, 128, 255], 2)
            try:
                reader(data.tobytes())
                outcomes.add("read")
            except cc.FormatError:
                outcomes.add("refused")
        assert outcomes == {"read", "refused"}
