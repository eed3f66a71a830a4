import gzip
import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from tests.kaldi.samples import DEMO
from tests.outside import shared_path

MATRICES = {f"utt{i}": np.arange(12.0).reshape(4, 3) + i for i in range(5)}
EXPECTED = {key: matrix.tolist() for key, matrix in MATRICES.items()}


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kaldi.write_matrices("ark,scp:m.ark,m.scp", MATRICES)
    for name in ("m.ark", "m.scp"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))


def read(rspecifier, **options):
    return {key: matrix.tolist() for key, matrix in kaldi.read_matrices(rspecifier, **options)}


@pytest.mark.parametrize(
    "rspecifier",
    [
        *("ark:m.ark", "ark,bg:m.ark", "ark,s,cs:m.ark", "t,ark:m.ark", "m.ark", Path("m.ark")),
        *("scp:m.scp", "scp,p:m.scp", "m.scp", "scp:m.scp.gz", "scp:cat m.scp |"),
        *("ark:m.ark.gz", "ark:gunzip -c m.ark.gz|", "ark,bg: cat m.ark.gz | cat | "),
    ],
)
def test_every_way_to_name_a_table(rspecifier):
    assert read(rspecifier) == EXPECTED


@pytest.mark.parametrize(
    ("kind", "name"), [("ark", "m.ark"), ("ark", "m.ark.gz"), ("scp", "m.scp")]
)
def test_standard_input(monkeypatch, kind, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert read(f"{kind}:-") == EXPECTED
    assert not sys.stdin.closed


@pytest.mark.parametrize("rspecifier", ["ark,x:m.ark", "ark,scp:m.ark,m.scp", "ark:"])
def test_a_bad_rspecifier_is_refused_at_once(rspecifier):
    with pytest.raises(ValueError, match=rspecifier):
        kaldi.read_matrices(rspecifier)


@pytest.mark.parametrize(
    "wspecifier", ["scp:a", "ark,scp:a", "ark,scp:-,b", "ark,scp:a,a", "ark,s:a"]
)
def test_a_bad_wspecifier_is_refused(wspecifier):
    with pytest.raises(ValueError, match=r"scp|unknown option"):
        kaldi.write_matrices(wspecifier, MATRICES)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cat m.ark; exit 3", r"after entry 'utt4' at offset \d+: .* exited with status 3"),
        ("head -c 150 m.ark; exit 3", r"entry 'utt1' at offset 121: .* exited with status 3"),
        ("cat m.ark.gz; exit 3", "exited with status 3"),
        ("false", "exited with status 1"),
        ("head -c 150 m.ark", "entry 'utt1' at offset 121: the data is cut short"),
        ("head -c -4 m.ark.gz", "gzip data is damaged or cut short"),
    ],
)
def test_a_failed_or_short_pipe_is_an_error(command, message):
    with pytest.raises(cc.FormatError, match=message):
        read(f"ark:{command} |")


def test_a_failed_command_that_lists_an_scp_is_an_error():
    with pytest.raises(cc.FormatError, match="status 3"):
        read("scp:cat m.scp; exit 3 |")


def test_reading_is_lazy_and_may_stop_early():
    matrices = kaldi.read_matrices("ark:while cat m.ark; do :; done |")
    assert next(matrices)[0] == "utt0"
    matrices.close()


def test_a_command_in_an_scp_file_runs_only_when_allowed():
    Path("c.scp").write_text("k touch ran; echo '[ 1 2 ]' |\n")
    for attempt in (read, kaldi.open_table):
        with pytest.raises(cc.FormatError, match=r"c.scp: line 1 would run .* allow_commands=True"):
            attempt("scp:c.scp")
    assert not Path("ran").exists()
    assert read("scp:c.scp", allow_commands=True) == {"k": [[1, 2]]}
    assert kaldi.open_table("c.scp", allow_commands=True)["k"].tolist() == [[1, 2]]
    Path("c.scp").write_text("k echo '[ 1 2 ]'; false |\n")
    with pytest.raises(cc.FormatError, match=r"'k'.*status 1"):
        read("scp:c.scp", allow_commands=True)


@pytest.mark.parametrize("ending", ["|[0:0]", "|:0", "|:0:0", "|/", "|/.", "| [0:0]"])
def test_no_spelling_slips_a_command_through(ending):
    Path("c.scp").write_text(f"k true; touch ran {ending}\n")
    for attempt in (lambda: read("c.scp"), lambda: kaldi.open_table("c.scp")["k"]):
        with pytest.raises((cc.FormatError, FileNotFoundError)):
            attempt()
    assert not Path("ran").exists()


def test_an_scp_file_from_windows_in_another_order():
    lines = Path("m.scp").read_text().replace(" ", "\t ").splitlines()[::-1]
    Path("w.scp").write_bytes(("\ufeff" + " \r\n\r\n".join(lines)).encode())
    assert read("w.scp") == EXPECTED


def test_ranges_in_an_scp_file():
    Path("r.scp").write_text("a m.ark:5[1:2]\nb m.ark:5[:,0:0]\nc m.ark:5[3:5,1:2]\n")
    assert read("r.scp") == {
        "a": [[3, 4, 5], [6, 7, 8]],
        "b": [[0], [3], [6], [9]],
        "c": [[10, 11]],
    }


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("lonely", cc.FormatError, "line 1: expected a key and a file"),
        ("k m.ark:9", cc.FormatError, "entry 'k': m.ark, offset 9: expected a matrix"),
        ("k m.ark:99999", cc.FormatError, "cut short"),
        ("k m.ark:5[2:9]", cc.FormatError, "outside a matrix of shape"),
        ("k gone.ark:5", FileNotFoundError, "'k'.*working directory.*gone.ark"),
        ("k \0BFM", cc.FormatError, "use ark:"),
    ],
)
def test_a_bad_scp_line_is_explained(line, error, message):
    Path("bad.scp").write_text(line)
    with pytest.raises(error, match=message):
        read("bad.scp")


@pytest.mark.parametrize(
    ("wspecifier", "rspecifier"),
    [("ark:| gzip > o.gz", "o.gz"), ("ark,t:|cat >o", "o"), ("ark:o.gz", "ark:gunzip -c o.gz |")],
)
def test_writing_to_commands_and_gzip(wspecifier, rspecifier):
    kaldi.write_matrices(wspecifier, MATRICES)
    assert read(rspecifier) == EXPECTED


def test_writing_to_standard_output(capfdbinary):
    kaldi.write_matrices("ark:-", MATRICES)
    assert capfdbinary.readouterr().out == Path("m.ark").read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [("cat >o; exit 4", "status 4"), ("exit 4", "status 4"), ("true", "stopped reading")],
)
def test_a_failed_consumer_is_an_error(command, message):
    with pytest.raises(OSError, match=message):
        kaldi.write_matrices(f"ark:| {command}", {"big": np.zeros((1000, 1000))})


def test_a_consumer_can_tell_that_the_writer_failed():
    with pytest.raises(ValueError, match="2-D"):
        kaldi.write_matrices("ark:| cat > o", MATRICES | {"bad": 1})
    with pytest.raises(cc.FormatError, match="unfinished-table"):
        read("o")


@pytest.mark.parametrize("name", ["m.scp", "scp:m.scp", "ark:m.ark"])
def test_open_table_pickles_and_serves_threads_in_any_directory(monkeypatch, name):
    table = pickle.loads(pickle.dumps(kaldi.open_table(name)))
    monkeypatch.chdir(DEMO)
    assert list(table) == list(MATRICES)
    assert "utt9" not in table
    with pytest.raises(KeyError):
        table["utt9"]
    keys = list(table)[::-1] * 20
    with ThreadPoolExecutor(4) as pool:
        assert [x.tolist() for x in pool.map(table.get, keys)] == [EXPECTED[key] for key in keys]


def test_open_table_gives_egs_too():
    eg = kaldi.open_table(DEMO / "egs.ark")["valid00001-72"]
    assert (eg.key, len(eg.output_times["output"])) == ("valid00001-72", 27)


def test_kaldis_own_scp_of_egs(monkeypatch):
    monkeypatch.chdir(shared_path("data/kaldi_case"))
    for eg, other in zip(kaldi.read_egs("e2e/egs.scp"), kaldi.read_egs("e2e/egs.ark"), strict=True):
        assert eg.key == other.key
        np.testing.assert_array_equal(eg.inputs["input"], other.inputs["input"])


def test_open_table_refuses_what_it_cannot_index():
    Path("twice.ark").write_bytes(Path("m.ark").read_bytes() * 2)
    with pytest.raises(cc.FormatError, match="'utt0' twice"):
        kaldi.open_table("twice.ark")
    with pytest.raises(ValueError, match="plain file"):
        kaldi.open_table("m.ark.gz")
    Path("cut.ark").write_bytes((DEMO / "output.ark").read_bytes()[:-1])
    with pytest.raises(cc.FormatError, match="cut short"):
        kaldi.open_table("cut.ark")


def test_a_range_may_have_spaces():
    Path("r.scp").write_text("a m.ark:5[0:0, 1:2]\n")
    assert read("r.scp") == {"a": [[1, 2]]}


@pytest.mark.parametrize(("options", "is_binary"), [("t,b", True), ("b,t", False), ("f", True)])
def test_the_later_of_text_and_binary_holds(options, is_binary):
    kaldi.write_matrices(f"ark,{options}:o", MATRICES)
    assert Path("o").read_bytes().startswith(b"utt0 \0B") == is_binary


@pytest.mark.parametrize(("options", "flushes"), [("f", True), ("f,nf", False), ("b", False)])
def test_flushing_after_each_entry(options, flushes):
    def entries():
        yield "k", [[1]]
        assert Path("o").read_bytes() == (b"k  [\n  1 ]\n" if flushes else b"")

    with Path("o").open("wb") as file:
        kaldi.write_matrices(f"ark,{options},t:/dev/fd/{file.fileno()}", entries())
