"""No file is lost: not an input, and not an earlier output."""

import gzip
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from chaincore import kaldi
from chaincore._corpus import map_in_processes
from chaincore._files import OverwriteError, atomic_write, check_writable, guarded
from chaincore._files import draft as _draft
from tests.outside import ROOT

SILENCE_FILE = "graph/phones/optional_silence.txt"

COMMAND = [sys.executable, "-m", "chaincore.cli", "compute-prob"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def in_shell(script):
    """`"$@"` stands for the command."""
    command = ["sh", "-c", script, "sh", *COMMAND]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)


@pytest.fixture(params=["nameless", "named"])
def drafts(request, monkeypatch):
    """Both kinds of draft: NFS has only the second."""
    if request.param == "named":
        monkeypatch.setattr(_draft, "_open_nameless", lambda folder: None)


@pytest.fixture
def tables(chaincore):
    kaldi.write_matrices("ark,scp:o.ark,o.scp", kaldi.read_matrices("output.ark"))
    Path("soft.ark").symlink_to("o.ark")
    Path("hard.ark").hardlink_to("o.ark")
    Path("here").symlink_to(".")
    Path("conf").write_text("--verbose=1\n")
    Path("commands.scp").write_text("valid00000-0 tail -c +14 o.ark |\n")


@pytest.mark.parametrize(
    ("option", "arguments"),
    [
        ("--write-derivs=ark:o.ark", {"model": "scp:o.scp"}),
        ("--write-derivs=ark:soft.ark", {"model": "scp:o.scp"}),
        ("--write-derivs=ark:hard.ark", {"model": "scp:o.scp"}),
        ("--write-derivs=ark:here/o.ark", {"model": "ark:soft.ark"}),
        ("--write-derivs=ark,scp:d.ark,o.scp", {"model": "scp:o.scp"}),
        ("--write-derivs=ark:o.ark", {"model": "ark:o.ark:0"}),
        ("--write-derivs=ark:o.ark", {"model": "ark:cat <'o.ark'|"}),
        ("--write-derivs=ark:o.ark", {"model": "ark:copy-matrix scp:o.scp ark:- |"}),
        ("--write-derivs=ark:o.ark", {"model": "scp:cat o.scp |"}),
        ("--write-derivs=ark:o.ark", {"model": "scp:cat $(echo o).scp |"}),
        ("--write-derivs=ark:o.ark", {"model": "scp:commands.scp"}),
        ("--write-derivs=ark:| gzip >o.ark", {"model": "scp:o.scp"}),
        ("--write-den-posteriors=ark:egs.ark", {"egs": "ark:cat eg*.ark |"}),
        ("--per-sequence=den.fst", {"den": "cat den.fst |"}),
        ("--per-sequence=output-xent.ark", {}),
        ("--per-sequence=conf", {}),
    ],
)
def test_an_input_is_never_written(compute_prob, tables, option, arguments):
    before = snapshot()
    options = "--config=conf", "--allow-commands", "--xent-outputs=output-xent.ark", option
    compute_prob(*options, **arguments).assert_refused("would be written, but is also the input")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("compute-prob final.mdl den.fst egs.ark --per-sequence", "final.mdl"),
        *(
            ("align tones/model tones/data --lexicon tones/lexicon.txt -o", f"tones/model/{name}")
            for name in ("am/den.fst", "am/phone_lm.fst", SILENCE_FILE)
        ),
    ],
)
def test_whatever_the_run_has_read_is_guarded(chaincore, command, target):
    Path("tones/model", SILENCE_FILE).write_text("SIL\n")
    before = Path(target).read_bytes()
    chaincore(*command.split(), target).assert_refused(target, "is also the input")
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize("workers", [1, 2])
def test_a_file_that_only_a_worker_reads_is_guarded(tmp_path, workers):
    (tmp_path / "read").write_text("precious")

    def run():
        list(map_in_processes(lambda _: (tmp_path / "read").read_text(), range(4), workers))
        with atomic_write(tmp_path / "read") as file:
            file.write(b"lost")

    with guarded(), pytest.raises(OverwriteError):
        run()
    assert (tmp_path / "read").read_text() == "precious"


def test_a_refusal_that_is_caught_still_keeps_the_file(tmp_path):
    (tmp_path / "read").write_text("precious")

    def run():
        with atomic_write(tmp_path / "read"), suppress(Exception):
            (tmp_path / "read").read_text()

    with guarded(), pytest.raises(OverwriteError):
        run()
    assert (tmp_path / "read").read_text() == "precious"


def test_a_refusal_leaves_other_files_and_threads_alone(tmp_path):
    """Dask's threads open files all the time, and an error there stops its event loop."""
    read, other = tmp_path / "read", tmp_path / "other"
    read.write_text("precious")
    other.write_text("harmless")
    with guarded(), ThreadPoolExecutor(1) as thread:
        check_writable(read)
        for _ in range(2):
            with pytest.raises(OverwriteError):
                read.read_text()
            assert thread.submit(other.read_text).result() == "harmless"


def test_gzipped_csv_has_commas(compute_prob):
    assert compute_prob("--per-sequence=rows.csv.gz").json
    assert gzip.decompress(Path("rows.csv.gz").read_bytes()).startswith(b"key,frames,")


def test_an_scp_file_is_checked_before_any_work(compute_prob, tables):
    run = compute_prob("--write-derivs=ark:o.ark", model="scp:o.scp", egs="ark:touch ran |")
    run.assert_refused("o.ark would be written")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        '"$@" --write-derivs=ark:o.ark ark:- den.fst egs.ark < o.ark',
        '"$@" --write-derivs=ark:- scp:o.scp den.fst egs.ark >> o.ark',
    ],
)
def test_an_input_behind_a_descriptor(tables, script):
    before = snapshot()
    assert "would be written, but is also the input" in in_shell(script).stderr
    assert snapshot() == before


def test_one_file_cannot_be_two_outputs(compute_prob, tables):
    run = compute_prob("--per-sequence=here/new", "--write-derivs=ark,scp:d.ark,new")
    run.assert_refused("would be written twice")
    assert compute_prob("--per-sequence=/dev/null", "--write-derivs=ark:/dev/null").json


def test_a_table_may_be_rewritten_from_itself_in_python(tables, drafts):
    kaldi.write_matrices("o.ark", ((key, x[:1]) for key, x in kaldi.read_matrices("o.ark")))
    assert [len(x) for _, x in kaldi.read_matrices("o.ark")] == [1] * 16


def test_standard_output_is_appended_to(chaincore):
    Path("log").write_text("earlier\n")
    done = in_shell('"$@" --per-sequence=/dev/stdout ark:output.ark den.fst egs.ark >> log')
    assert done.stderr.startswith("Overall log-probability")
    assert Path("log").read_text().startswith("earlier\nkey\tframes")
    assert len(Path("log").read_text().splitlines()) == 18


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_any_descriptor_is_written_in_place(compute_prob, name):
    with Path("log").open("a", buffering=1) as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write("earlier\n")
        assert compute_prob(f"--per-sequence={name.format(log.fileno())}").json
        log.write("later\n")
    lines = Path("log").read_text().splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("earlier", 19, "later")


def test_modes_and_links_are_kept(compute_prob, drafts):
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    Path("usual").touch()
    assert compute_prob("--per-sequence=link", "--write-derivs=ark:new").json
    assert Path("link").is_symlink()
    assert Path("private").read_text().startswith("key")
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600
    assert Path("new").stat().st_mode == Path("usual").stat().st_mode


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--write-den-posteriors=ark:locked", "locked: the file is read-only"),
        ("--write-den-posteriors=ark,scp:p.ark,/dev/full", "/dev/full: No space"),
        ("--write-den-posteriors=ark:/dev/full", "/dev/full: No space"),
        ("--per-sequence=/dev/full", "/dev/full: No space"),
        ("--per-sequence=|cat >/dev/null; exit 3", "status 3"),
        ("--per-sequence=absent/rows", "absent/rows: No such file"),
        ("--per-sequence=.", "Is a directory"),
        ("--per-sequence=loop", "loop: Too many levels"),
        ("--write-den-posteriors=ark,scp:loop,p.scp", "loop: Too many levels"),
        ("--xent-outputs=ark:loop", "loop: Too many levels"),
    ],
)
def test_if_one_output_fails_none_changes(compute_prob, drafts, option, message):
    Path("d.ark").write_text("earlier")
    Path("locked").touch(0o444)
    Path("loop").symlink_to("loop")
    before = snapshot()
    compute_prob("--write-derivs=ark,scp:d.ark,d.scp", option).assert_refused(message)
    assert snapshot() == before


def test_a_failed_rename_takes_the_others_back(chaincore, drafts):
    def entries():
        yield "key", [[1]]
        Path("m.scp").mkdir()

    for archive in ("output.ark", "new.ark"):
        before = snapshot()
        with pytest.raises(IsADirectoryError, match=r"m\.scp"):
            kaldi.write_matrices(f"ark,scp:{archive},m.scp", entries())
        Path("m.scp").rmdir()
        assert snapshot() == before


WRITER = """
import os, sys
from chaincore._files import draft as _draft
from chaincore import kaldi
if sys.argv[1] == "named":
    _draft._open_nameless = lambda folder: None
def entries():
    yield "key", [[1]]
    os.kill(os.getpid(), int(sys.argv[2]))
kaldi.write_matrices("ark,scp:output.ark,new.scp", entries())
"""


@pytest.mark.parametrize("kind", ["nameless", "named"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(chaincore, kind, number):
    before = snapshot()
    done = subprocess.run(
        [sys.executable, "-c", WRITER, kind, str(int(number))],
        env=ENVIRONMENT,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # the tests may run under nohup
        check=False,
    )
    assert done.returncode == -number
    assert snapshot() == before


def test_a_signal_waits_for_all_the_renames(chaincore, drafts, monkeypatch):
    seen, replace = [], Path.replace
    previous = signal.signal(signal.SIGTERM, lambda *_: seen.append(Path("m.scp").exists()))
    monkeypatch.setattr(
        Path, "replace", lambda *args: (signal.raise_signal(signal.SIGTERM), replace(*args))[1]
    )
    try:
        kaldi.write_matrices("ark,scp:m.ark,m.scp", {"key": [[1]]})
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert seen == [True, True]


def test_handlers_are_put_back(chaincore, drafts):
    before = list(map(signal.getsignal, signal.valid_signals()))
    kaldi.write_matrices("m.ark", {"key": [[1]]})
    assert list(map(signal.getsignal, signal.valid_signals())) == before


def test_closed_standard_streams(compute_prob, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    compute_prob(egs="ark:-").assert_refused("standard input: it is closed")
    monkeypatch.setattr(sys, "stdout", None)
    compute_prob("--per-sequence=-").assert_refused("standard output: it is closed")


def test_a_command_that_only_seems_to_read_an_output(compute_prob):
    Path("rows").touch()
    assert compute_prob("--per-sequence=rows", egs="ark:: 'a * b'; cat egs.ark 2>>rows |").json
