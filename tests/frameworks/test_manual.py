"""The examples of docs/frameworks.md learn a language of tones. `.ci/frameworks` runs this."""

import re

import numpy as np
import pytest

import chaincore as cc
from tests.outside import ROOT
from tests.test_docs import blocks

pytestmark = pytest.mark.frameworks

PAGE = ROOT / "docs" / "frameworks.md"
RATE = 16000
HERTZ = {"a": 400, "b": 1200, "c": 3000}
LETTER_FRAMES = 5  # output frames of 30 ms
SPAN_FIELDS = ("sequence_idx", "start_frame", "num_frames")
WORDS = ["ab", "abc", "cab", "acb"]


def make_cuts(folder, texts):
    """Each letter is a tone, and silence lies around each word."""
    import lhotse
    import soundfile

    rng, times = np.random.default_rng(0), np.arange(LETTER_FRAMES * 3 * RATE // 100) / RATE
    folder.mkdir()
    cuts = []
    for i, text in enumerate(texts):
        tones = np.concatenate([np.sin(2 * np.pi * HERTZ.get(c, 0) * times) for c in f" {text} "])
        soundfile.write(folder / f"{i}.wav", 0.3 * tones + rng.normal(0, 0.01, len(tones)), RATE)
        cut = lhotse.Recording.from_file(folder / f"{i}.wav").to_cut()
        span = lhotse.SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=text)
        cut.supervisions = [span]
        cuts.append(cut)
    return lhotse.CutSet.from_cuts(cuts)


@pytest.fixture
def run_section(tmp_path, monkeypatch):
    """Runs the page's first block and one more, and returns their variables."""
    import lhotse
    import torch

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    rng, names = np.random.default_rng(0), {"__name__": "example"}
    for part, size in (("train", 40), ("valid", 6)):
        texts = [" ".join(rng.choice(WORDS, rng.integers(1, 4))) for _ in range(size)]
        cuts = names[f"{part}_cuts"] = make_cuts(tmp_path / part, texts)
        names[f"{part}_set"] = [
            {"features": torch.from_numpy(cut.compute_features(lhotse.Fbank())), "text": text}
            for cut, text in zip(cuts, texts, strict=True)
        ]

    def run(library):
        first, *others = blocks(PAGE, "py")
        (chosen,) = (block for block in others if re.match(rf"\w+ {library}\b", block[1]))
        for lines_before, code in (first, chosen):
            exec(compile("\n" * lines_before + code, PAGE, "exec"), names)
        return names

    return run


def loss_by_numpy(names, sup, output):
    opts, den = names["criterion"].opts, names["graphs"].denominator
    result = cc.compute_chain_objf_and_deriv(opts, den, sup, output)
    objective = result.tot_like + result.tot_l2_term + result.tot_out_of_range_term
    return -objective / result.tot_weight


def assert_recognises(names, outputs):
    """Each utterance's own transcript scores best among all of the validation set's."""
    texts = [item["text"] for item in names["valid_set"]]
    sup = names["graphs"].supervision(texts)
    for item, output in zip(names["valid_set"], outputs, strict=True):
        own = np.asarray(output)[: names["subsampled"](len(item["features"]))]
        scores = cc.numerator_forward_backward(sup, np.stack([own] * len(texts))).logprob
        assert texts[scores.argmax()] == item["text"]


def test_lightning(run_section):
    names = run_section("lightning")
    network, batches = names["model"].network, list(names["valid_loader"])
    outputs = [network(batch["features"]).detach() for batch in batches]
    assert_recognises(names, [row for output in outputs for row in output])
    losses = [loss_by_numpy(names, b["sup"], y) for b, y in zip(batches, outputs, strict=True)]
    mean = np.average(losses, weights=[batch["sup"].lengths.sum() for batch in batches])
    assert names["trainer"].validate(names["model"], names["valid_loader"])[0] == {
        "valid_loss": pytest.approx(mean, rel=1e-4)
    }
    aligned = [segments for batch in names["alignments"] for segments in batch]
    spelled = ["".join(s.phone for s in segments if s.phone != "SIL") for segments in aligned]
    assert spelled == [item["text"].replace(" ", "") for item in names["valid_set"]]


def test_hugging_face(run_section):
    names = run_section("transformers")
    assert_recognises(names, names["outputs"])
    history = names["trainer"].state.log_history
    losses = [entry["eval_loss"] for entry in history if "eval_loss" in entry]
    assert len(losses) == 8
    assert 0 < losses[-1] < losses[0]


def test_lhotse(run_section):
    names = run_section("lhotse")
    network, shared_rows = names["network"], 0
    assert_recognises(names, [network(x["features"][None])[0].detach() for x in names["valid_set"]])
    assert sum(map(len, names["outputs"])) == len(names["valid_set"])
    assert max(names["valid_losses"]) < 0.1
    for batch in names["train_loader"]:
        spans, output = batch["supervisions"], network(batch["inputs"])
        shared_rows += len(spans["text"]) > len(output)
        losses, lengths = [], []
        for b, text in enumerate(spans["text"]):
            row, first, size = (int(spans[k][b]) for k in SPAN_FIELDS)
            own = output[row, [t // 3 for t in range(first, first + size) if t % 3 == 0]]
            losses.append(loss_by_numpy(names, names["graphs"].supervision([text]), own[None]))
            lengths.append(len(own))
        mean = np.average(losses, weights=lengths)
        assert names["loss_of"](batch).item() == pytest.approx(mean, rel=1e-4)
    assert shared_rows > 0
