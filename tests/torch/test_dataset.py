import gzip
import pickle
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from torch.utils.data import DataLoader

from chaincore import FormatError
from chaincore._tables.specifier import Source
from chaincore._tables.table import list_entries
from chaincore.kaldi import read_egs
from chaincore.torch import EgsDataset
from tests.outside import kaldi_program
from tests.training import DEMO, KALDI_EGS

EGS = DEMO / "egs.ark"


def sequences(egs):
    """What identifies each sequence that has a weight: its features and its numerator."""
    return [
        (eg.inputs["input"][b].tobytes(), fst.num_arcs)
        for eg in egs
        for b, fst in enumerate(eg.supervisions["output"].fsts)
        if eg.supervisions["output"].weights[b] > 0
    ]


def times(egs):
    return {(eg.input_times["input"].tobytes(), eg.output_times["output"].tobytes()) for eg in egs}


@pytest.mark.parametrize("batch_size", [1, 3, 64])
@pytest.mark.parametrize("world_size", [1, 2, 3, 7, 40])
def test_ranks_take_equal_steps_and_each_sequence_comes_once(world_size, batch_size):
    archives = [EGS, f"ark:{KALDI_EGS / 'constrained.merged.ark'}", KALDI_EGS / "e2e.ark"]
    seen, steps = [], set()
    for rank in range(world_size):
        dataset = EgsDataset(archives, batch_size=batch_size, rank=rank, world_size=world_size)
        dataset.set_epoch(2)
        batches = list(dataset)
        assert all(0 < len(eg.inputs["input"]) <= batch_size for eg in batches)
        steps |= {len(batches), len(dataset)}
        seen += sequences(batches)
    assert len(steps) == 1
    assert Counter(seen) == Counter(sequences(eg for name in archives for eg in read_egs(name)))


def test_minibatches_are_full_but_for_one_of_each_shape():
    counts = Counter(len(eg.output_times["output"]) for eg in read_egs(EGS))
    assert len(counts) > 1
    assert len(EgsDataset(EGS, batch_size=3)) == sum(-(-count // 3) for count in counts.values())


def test_the_seed_and_the_epoch_decide_the_order():
    def order(epoch, **options):
        dataset = EgsDataset(EGS, batch_size=3, **options)
        dataset.set_epoch(epoch)
        return tuple(sequences(pickle.loads(pickle.dumps(dataset))))

    assert order(1, seed=5) == order(1, seed=5)
    assert len({order(0), order(1), order(0, seed=1), order(1, seed=1)}) == 4
    assert order(0, shuffle=False) == order(1, shuffle=False, seed=1)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("method", "workers"), [("fork", 2), ("spawn", 1)])
def test_persistent_workers_give_the_same_order_in_each_epoch(method, workers):
    dataset = EgsDataset(EGS, batch_size=3)
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=workers,
        multiprocessing_context=method,
        persistent_workers=True,
    )
    for epoch in range(2):
        dataset.set_epoch(epoch)
        assert sequences(loader) == sequences(dataset)


class NamedDataset(EgsDataset):
    def __init__(self, name):
        super().__init__("egs.ark", batch_size=3)
        self.name = name


def test_a_subclass_pickles_and_opens_in_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(DEMO)
    dataset = NamedDataset("train")
    monkeypatch.chdir(tmp_path)
    copy = pickle.loads(pickle.dumps(dataset))
    assert (copy.name, sequences(copy)) == ("train", sequences(dataset))


@pytest.mark.parametrize(("epoch", "offset"), [(0, 0), (1, -1), (2, 1), (3, 0)])
def test_each_epoch_shifts_the_frames_that_the_context_cuts(epoch, offset):
    dataset = EgsDataset(EGS, batch_size=1, context=(8, 5), shuffle=False)
    dataset.set_epoch(epoch)
    originals = {eg.key: eg for eg in read_egs(EGS)}
    for eg in dataset:
        original = originals[eg.key]
        needed = np.arange(-8, original.output_times["output"][-1] + 6) + offset
        rows = needed - original.input_times["input"][0]
        np.testing.assert_array_equal(eg.inputs["input"], original.inputs["input"][:, rows])
        np.testing.assert_array_equal(eg.inputs["ivector"], original.inputs["ivector"])
        assert eg.input_times["input"][0] == eg.output_times["output"][0] - 8


def test_archives_take_turns_at_kaldis_shifts(tmp_path):
    def shifted(shift):
        command = [kaldi_program("nnet3-chain-copy-egs"), f"--frame-shift={shift}", f"ark:{EGS}"]
        subprocess.run([*command, f"ark:{tmp_path}/egs"], check=True, capture_output=True)
        return times(read_egs(tmp_path / "egs"))

    dataset = EgsDataset([EGS, EGS], batch_size=64)
    dataset.set_epoch(4)
    assert times(dataset) == shifted(1) | shifted(2)


def test_frame_shifts_can_be_turned_off():
    dataset = EgsDataset([EGS, EGS], batch_size=64, shift_frames=False)
    dataset.set_epoch(1)
    assert times(dataset) == times(read_egs(EGS))


def test_an_scp_file_outlasts_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EGS, "mes données.ark")
    entries = list(list_entries(Source.parse("mes données.ark")))[:5]
    (tmp_path / "egs.scp").write_text("".join(f"{key} {at}\n" for key, at in entries), "utf-8")
    dataset = EgsDataset("scp:egs.scp", batch_size=2)
    monkeypatch.chdir(DEMO)
    assert Counter(sequences(dataset)) == Counter(sequences(read_egs(EGS))[:5])


@pytest.mark.parametrize(
    ("contents", "error", "message"),
    [
        (b"", ValueError, "there are no egs in"),
        (gzip.compress(EGS.read_bytes()), ValueError, "allows no random access"),
        (EGS.read_bytes()[:-100], FormatError, "entry 'valid"),
    ],
    ids=["empty", "gzipped", "cut short"],
)
def test_a_bad_archive_is_refused_before_training(tmp_path, contents, error, message):
    (tmp_path / "egs.ark").write_bytes(contents)
    with pytest.raises(error, match=message):
        EgsDataset(tmp_path / "egs.ark", batch_size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be an integer of at least 1, not 0"),
        ({"seed": 0.5}, "seed must be an integer"),
        ({"rank": 1}, "must be given together"),
        ({"rank": 2, "world_size": 2}, "below the world_size of 2, not 2"),
        ({"context": 8}, r"context must be \(left, right\), not 8"),
        ({"context": (-8, 8)}, r"context\[0\] must be an integer of at least 0, not -8"),
        ({"context": (10, 8)}, "needs the frames -10 to .* has -9 to"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        next(iter(EgsDataset(EGS, **{"batch_size": 2} | options)))
