"""A quick, seeded stand-in for the fuzzers, on the same targets and files."""

import random

import pytest

pytest.importorskip("kaldifst")
pytest.importorskip("kaldi_native_fbank")

import chaincore as cc
from tests.fuzz import seeds, targets
from tests.fuzz.mutations import mutated

pytestmark = pytest.mark.filterwarnings("error", "ignore::chaincore.ChainWarning")

READERS = [reader for group in targets.GROUPS.values() for reader in group]


@pytest.mark.parametrize("reader", READERS)
def test_damage_is_refused_or_harmless(tmp_path, monkeypatch, reader):
    monkeypatch.chdir(tmp_path)
    seeds.furnish()
    files = getattr(seeds, reader.__name__)()
    for clean in files:
        reader(clean)
    rng, outcomes = random.Random(0), set()
    for _ in range(300 if reader.__module__ == targets.__name__ else 100):
        try:
            reader(mutated(rng, rng.choice(files)))
            outcomes.add("read")
        except cc.FormatError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
