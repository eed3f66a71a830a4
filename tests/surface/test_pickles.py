"""Pickles of the first release still open, and new ones bind later releases to nothing private."""

import importlib
import inspect
import pickle
import pickletools
from collections.abc import Mapping

import numpy as np
import pytest

import chaincore as cc
from chaincore import _pickling
from tests.surface.describe import PACKAGES
from tests.surface.samples import DEMO, OUTPUT, SAMPLES, STORED, SUP, TONES_MODEL


@pytest.fixture(params=SAMPLES)
def name(request, monkeypatch):
    if extra := PACKAGES[request.param.rpartition(".")[0]]:
        pytest.importorskip(extra)
    monkeypatch.chdir(DEMO)
    return request.param


def use_loss(criterion):
    output = pytest.importorskip("torch").tensor(OUTPUT, requires_grad=True)
    loss = criterion(output, SUP)
    loss.backward()
    return loss.detach(), output.grad


def use_token_loss(criterion):
    torch = pytest.importorskip("torch")
    output = np.resize(OUTPUT, (4, criterion.graphs.num_pdfs))
    return criterion(torch.tensor(output), torch.tensor([2, 1]), [4], [2])


def use_module(module):
    torch, dims = pytest.importorskip("torch"), cc.kaldi.read_nnet(TONES_MODEL).input_dims
    features = np.resize(OUTPUT, (1, 9, dims["input"]))
    with torch.no_grad():
        return module(torch.tensor(features), torch.ones(1, dims["ivector"]))


# What an object does, where its attributes do not tell.
USES = {
    "ChainLoss": use_loss,
    "ChainModel": lambda model: model.outputs(*cc.kaldi.DataFolder("tones/data")["utt5"]),
    "ChainScorer": lambda scorer: (scorer.add(SUP, OUTPUT), scorer.totals),
    "Decoder": lambda decoder: decoder(OUTPUT),
    "DenominatorGraph": lambda den: cc.denominator_forward_backward(
        den, np.resize(OUTPUT, (2, 4, den.num_pdfs))
    ),
    "EgsDataset": list,
    "GraphCompiler": lambda graphs: graphs.supervision(["ab bä"]),
    "MmiLoss": use_token_loss,
    "Nnet3Module": use_module,
    "TrainingGraphConverter": lambda converter: converter.supervision(
        [cc.Fst.from_arcs([(0, 0, 1, 0.5), (0, 1, 3, 0)], {1: 0})]
    ),
}


def assert_alike(found, expected):
    """In all that the public API shows."""
    assert type(found) is type(expected)
    if isinstance(expected, Mapping):
        assert list(found) == list(expected)
        assert_alike(list(found.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, str | int | None):
        assert found == expected
    elif not type(expected).__module__.startswith("chaincore"):
        np.testing.assert_allclose(*(np.asarray(x).tolist() for x in (found, expected)), 1e-5, 1e-6)
    else:
        if use := USES.get(type(expected).__name__):
            assert_alike(use(found), use(expected))
        for key in dir(expected):
            if key[0].islower() and not callable(value := getattr(expected, key)):
                assert_alike(getattr(found, key), value)


def strings_in(contents):
    return [value for _, value, _ in pickletools.genops(contents) if isinstance(value, str)]


def test_a_stored_pickle_opens(name):
    assert_alike(pickle.loads((STORED / f"{name}.pickle").read_bytes()), SAMPLES[name]())


def test_a_new_pickle_opens_and_names_nothing_private(name):
    sample = SAMPLES[name]()
    USES.get(type(sample).__name__, repr)(sample)  # fills whatever it caches
    contents = pickle.dumps(sample)
    assert_alike(pickle.loads(contents), sample)
    strings = strings_in(contents)
    assert {text for text in strings if text.startswith("chaincore")} <= set(PACKAGES)
    if not name.startswith("chaincore.torch"):  # which holds torch's own private names
        assert {text for text in strings if text[:1] == "_"} <= {"_frombuffer", "_reconstruct"}


def test_a_pickle_from_a_later_release_is_refused(name, monkeypatch):
    sample = SAMPLES[name]()
    if isinstance(sample, cc.Status):
        pytest.skip("a status is a bare number, which has no format")
    monkeypatch.setattr(_pickling, "_VERSION", 99)
    contents = pickle.dumps(sample)
    monkeypatch.undo()
    with pytest.raises(cc.FormatError, match=r"format 99.*upgrade"):
        pickle.loads(contents)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_class_has_a_sample_and_every_name_is_its_package_s(package):
    if extra := PACKAGES[package]:
        pytest.importorskip(extra)
    module = importlib.import_module(package)
    exports = {name: value for name in module.__all__ if callable(value := getattr(module, name))}
    for name, value in exports.items():
        assert strings_in(pickle.dumps(value, protocol=4)) == [package, name]
        if inspect.isclass(value) and not issubclass(value, Exception | cc.Profile | cc.kaldi.Nnet):
            assert f"{package}.{name}" in SAMPLES
