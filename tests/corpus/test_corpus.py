"""The way from files of outputs to a result for each utterance, which align and decode share."""

import os
import signal
import warnings

import numpy as np
import pytest

import chaincore as cc
from chaincore._corpus import processes
from chaincore._corpus.corpus import Corpus, Failure
from chaincore._corpus.utterances import OutputFile
from chaincore._tables.specifier import Source
from chaincore.kaldi import write_matrices

MATRICES = {f"u{n}": np.full((n + 1, 2), n, np.float32) for n in range(30)}


def total(utterance):
    if utterance.key == "u7":
        raise ValueError("seven is unlucky")
    return utterance.outputs.sum()


@pytest.fixture
def table(tmp_path):
    write_matrices(tmp_path / "a.ark", MATRICES)
    return OutputFile(Source.parse(tmp_path / "a.ark"))


@pytest.mark.parametrize("num_threads", [1, 3])
def test_results_come_in_order_and_a_failure_stops_nothing(table, num_threads):
    expected = {f"u{n}": 2 * n * (n + 1) for n in range(30)} | {"u7": Failure("seven is unlucky")}
    assert list(Corpus([table], num_threads).map(total)) == list(expected.items())


def test_the_work_is_done_in_other_processes(table):
    assert os.getpid() not in dict(Corpus([table], 2).map(lambda _: os.getpid())).values()


def test_a_worker_that_dies_is_an_error(table):
    with pytest.raises(ChildProcessError, match="a worker process died"):
        list(Corpus([table], 2).map(lambda _: os.kill(os.getpid(), signal.SIGKILL)))


def test_workers_ignore_a_hangup_under_nohup(table):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        results = dict(Corpus([table], 2).map(lambda _: signal.raise_signal(signal.SIGHUP)))
    finally:
        signal.signal(signal.SIGHUP, before)
    assert list(results) == list(MATRICES)


def test_large_items_are_not_read_far_ahead(monkeypatch):
    monkeypatch.setattr(processes, "_MOST_BYTES", 100)
    sizes, read = [60, 60, 60, 1, 1, 1, 101, 60, 60], []
    items = (read.append(size) or size for size in sizes)
    results = processes.map_in_processes(lambda size: size, items, 4, size_of=int)
    for done, size in enumerate(results):
        assert size == sizes[done]
        assert sum(read[done:-1]) <= 100  # the last one that was read is still waiting


def test_the_workers_warnings_reach_the_caller_once_each():
    def warn(item):
        warnings.warn(f"kind {item % 2}", cc.ChainWarning, stacklevel=1)

    with pytest.warns(cc.ChainWarning) as caught:
        list(processes.map_in_processes(warn, range(20), 2))
    assert [str(each.message) for each in caught] == ["kind 0", "kind 1"]


def test_the_largest_outputs_are_not_copied_to_a_worker(table, monkeypatch):
    monkeypatch.setattr(processes, "_MOST_BYTES", MATRICES["u27"].nbytes)
    results = Corpus([table], 2).map(lambda _: os.getpid())
    assert [key for key, process in results if process == os.getpid()] == ["u28", "u29"]


def test_numpys_files_serve_as_tables(tmp_path):
    np.savez(tmp_path / "a.npz", one=np.ones((1, 3, 2)), whole=np.ones((3, 2), int))
    np.save(tmp_path / "talk.npy", np.ones((4, 2), np.float16))
    parts = [OutputFile(tmp_path / name) for name in ("a.npz", "talk.npy")]
    results = dict(Corpus(parts, 1).map(total))
    assert "must be (frames, pdfs) floats" in results.pop("whole").cause
    assert results == {"one": 6, "talk": 8}


def test_a_key_that_comes_twice_is_refused(table):
    with pytest.raises(cc.FormatError, match="'u0' comes twice"):
        list(Corpus([table, table], 1).map(total))


def test_a_table_that_is_cut_short_is_an_error(table):
    path = table.source.rxfilename
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(cc.FormatError, match="u29"):
        list(Corpus([table], 2).map(total))
