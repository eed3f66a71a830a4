"""The way from files of outputs to a result for each utterance, which align and decode share."""

import os
import signal

import numpy as np
import pytest

import chaincore as cc
from chaincore._corpus.corpus import Corpus, Failure
from chaincore._corpus.utterances import OutputFile
from chaincore.kaldi import write_matrices
from chaincore.kaldi._specifier import Source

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
