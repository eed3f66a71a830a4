import logging
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import LocalCluster

from chaincore import ChainWarning, kaldi
from chaincore._corpus import map_in_processes
from chaincore._corpus.worker_calls import call_in_worker
from tests.kaldi.samples import DEMO

OPTIONS = "--xent-outputs=scp:xent.scp", "--l2-regularize=1e-4", "--per-sequence=rows.tsv"


@pytest.fixture(scope="module")
def cluster():
    """Its workers do not share the working directory of the tests."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster


@pytest.fixture
def serial(compute_prob):
    entries = (DEMO / "egs.ark").read_bytes().split(b"</Nnet3ChainEg> ")[:-1]
    for i in range(4):
        part = b"".join(entry + b"</Nnet3ChainEg> " for entry in entries[4 * i : 4 * i + 4])
        Path(f"cegs.{i}.ark").write_bytes(part)
    kaldi.write_matrices(
        "ark,scp:xent.ark,xent.scp", list(kaldi.read_matrices("output-xent.ark"))[1:]
    )
    return outcome(compute_prob(*OPTIONS, egs="ark:cegs.*.ark"))


def outcome(run):
    report = run.json
    assert report["missing"] == ["valid00000-0"]
    outputs = report.pop("outputs")
    numbers = {(name, field): x for name in outputs for field, x in outputs[name].items()}
    return numbers, report, Path("rows.tsv").read_text()


def assert_same(run, serial):
    numbers, *rest = outcome(run)
    assert numbers == pytest.approx(serial[0], rel=1e-12)
    assert rest == list(serial[1:])


def test_local_jobs_give_the_serial_totals(compute_prob, serial):
    assert_same(compute_prob(*OPTIONS, "--jobs=2", egs="ark:cegs.*.ark"), serial)


def test_a_damaged_archive_on_a_worker_gives_no_total(cluster, compute_prob, serial):
    Path("cegs.2.ark").write_bytes(Path("cegs.2.ark").read_bytes()[:-50])
    run = compute_prob("--scheduler", cluster.scheduler_address, egs="ark:cegs.*.ark")
    run.assert_refused("cegs.2.ark", "cut short")


def test_a_worker_killed_inside_an_archive_changes_nothing(cluster, chaincore, serial):
    # The first time, the shell sends half an archive and kills its parent: a worker of our own.
    once = "mkdir killed 2>/dev/null && head -c 9000 cegs.2.ark && kill -9 $PPID || cat cegs.2.ark"
    egs = ["cegs.0.ark", "cegs.1.ark", f"ark:{once} |", "cegs.3.ark"]
    options = "--leaky-hmm-coefficient=0.1", "--format=json", "--scheduler"
    run = chaincore(
        "compute-prob", *OPTIONS, *options, cluster.scheduler_address, "output.ark", "den.fst", *egs
    )
    assert Path("killed").exists()
    assert_same(run, serial)


def test_a_file_that_only_the_cluster_reads_is_guarded(cluster, compute_prob, serial):
    before = Path("cegs.2.ark").read_bytes()
    Path("list.scp").write_text(f"{before.split()[0].decode()} cegs.2.ark:{before.index(b' ') + 1}")
    options = "--scheduler", cluster.scheduler_address, "--per-sequence=cegs.2.ark"
    compute_prob(*options, egs="scp:cat $(echo list).scp |").assert_refused("is also the input")
    assert Path("cegs.2.ark").read_bytes() == before


def test_what_cannot_be_shared_out_is_refused(compute_prob, serial):
    egs = "ark:cegs.*.ark"
    compute_prob("--jobs=2", "--write-derivs=ark:d", egs=egs).assert_refused("--jobs")
    compute_prob("--jobs=2", model="ark:cat output.ark |", egs=egs).assert_refused("plain file")


@pytest.mark.filterwarnings("default")
def test_threads_of_one_worker_each_keep_their_warnings():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first():
        first_began.set()
        second_began.wait(60)
        warnings.warn("first", ChainWarning, stacklevel=2)

    def second():
        second_began.set()
        first_ended.wait(60)
        warnings.warn("second", ChainWarning, stacklevel=2)

    def overlap(_):
        with ThreadPoolExecutor(2) as threads:
            calls = [threads.submit(call_in_worker, first)]
            first_began.wait(60)
            calls.append(threads.submit(call_in_worker, second))
            calls[0].result()
            first_ended.set()
        return [[str(message) for message in call.result().messages] for call in calls]

    assert list(map_in_processes(overlap, range(2), 2)) == [[["first"], ["second"]]] * 2
