"""Nnet3Module against nnet3-chain-train and nnet3-compute, on the demo's egs."""

import re

import pytest
import torch
from torch.testing import assert_close

import chaincore as cc
from chaincore import kaldi
from chaincore.torch import chain_loss
from tests.nnet3 import models, sequence_models
from tests.nnet3.models import layer
from tests.torch.test_nnet3_module import load, ragged
from tests.training import DEMO

OPTIONS = {"l2_regularize": 5e-5, "leaky_hmm_coefficient": 0.1, "xent_regularize": 0.1}
STEM = sequence_models.STEM.replace("name=input dim=12", "name=input dim=13").replace("=28", "=30")
# Self-repair adds a little to the gradients of saturated gates, and is no part of the objective.
LSTM = sequence_models.lstm("top", -3).replace("cell-dim=4", "cell-dim=4 self-repair-scale=0")
# Each body reads `stem`, and ends in `top`, of this dimension.
BODIES = {
    "tdnn-f": (sequence_models.bypasses("top"), 12),
    "lstm": (LSTM, 3),
    "truncated lstm": (
        LSTM.replace(
            "scale=0.85", "clipping-threshold=0.3 zeroing-threshold=0.2 zeroing-interval=6"
        ),
        3,
    ),
    "convolution": (layer("top", models.COMPONENTS["conv-strided"], "stem"), 15),
}


def make_model(folder, body, dim, *, frozen=True):
    """Its components take plain gradient steps, with a learning rate of 1."""
    head = f"Affine input-dim={dim} output-dim=96"
    config = STEM + body + layer("chain", head, "top") + layer("xent", head, "top")
    config += layer("xent.log", "LogSoftmax dim=96", "xent")
    config += "output-node name=output input=chain\noutput-node name=output-xent input=xent.log\n"
    _, text, _, test_mode = models.initialise(config, folder)
    model = (test_mode if frozen else text).read_text()
    (folder / "old").write_text(
        re.sub(r"<LearningRate> \S+", "<IsGradient> T <LearningRate> 1", model)
    )
    return folder / "old"


def kaldi_step(folder):
    """Trains `old` into `new` on one minibatch, which it returns."""
    merged = f"ark:{folder}/merged"
    models.kaldi("nnet3-chain-merge-egs", "--minibatch-size=1:4", f"ark:{DEMO}/egs.ark", merged)
    first = f"ark:{folder}/first"
    models.kaldi("nnet3-chain-subset-egs", "--n=1", "--randomize-order=false", merged, first)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    flags += ["--use-gpu=no", "--max-param-change=0", "--momentum=0"]
    models.kaldi(
        "nnet3-chain-train", *flags, folder / "old", DEMO / "den.fst", first, folder / "new"
    )
    [eg] = kaldi.read_egs(first)
    return eg


@pytest.mark.parametrize(
    ("name", "frozen"), [*((name, True) for name in BODIES), ("tdnn-f", False)]
)
def test_the_gradient_is_kaldis(tmp_path, name, frozen):
    module = load(make_model(tmp_path, *BODIES[name], frozen=frozen), train_batch_norm=not frozen)
    eg = kaldi_step(tmp_path)
    outputs = module(eg)
    opts, den = cc.ChainOptions(**OPTIONS), cc.DenominatorGraph(DEMO / "den.fst")
    chain_loss(opts, den, eg.supervisions["output"], *outputs.values(), reduction="sum").backward()
    stepped = load(tmp_path / "new").state_dict()
    for key, parameter in module.named_parameters():
        expected = parameter.detach() - stepped[key]
        assert (parameter.grad - expected).norm() < 1e-4 * expected.norm(), key


def test_the_constraint_takes_kaldis_step(tmp_path):
    """Kaldi constrains a matrix at one step in four, at random, so there are many of each kind."""
    kinds = [(rows, scale) for rows in (2, 5, 30) for scale in (-1, 1.5)]
    body = layer("top", "NoOp dim=12", "stem")
    for number, (rows, scale) in enumerate(16 * kinds):
        options = f"input-dim=12 output-dim={rows} orthonormal-constraint={scale}"
        body += f"component name=m{number} type=LinearComponent {options}\n"
    old = make_model(tmp_path, body, 12)
    old.write_text(old.read_text().replace("<IsGradient> T <LearningRate> 1", "<LearningRate> 0"))
    kaldi_step(tmp_path)
    module, before, after = load(old), load(old).state_dict(), load(tmp_path / "new").state_dict()
    module.constrain_orthonormal()
    moved = [key for key in before if not before[key].equal(after[key])]
    assert len({int(key[1:].split(".")[0]) % len(kinds) for key in moved}) == len(kinds)
    for key in moved:
        assert_close(module.get_parameter(key), after[key])


@pytest.mark.parametrize("path", [models.STORED_MODEL, sequence_models.STORED_MODEL])
def test_nnet3_compute_agrees_before_and_after_training(tmp_path, path):
    module, (features, ivectors, lengths) = load(path, train_batch_norm=True), ragged()

    def checked_output(model):
        output = module.eval()(features, ivectors, lengths)["output"].detach()
        for row in (0, 1):
            inputs = features[row, : lengths[row]].numpy(), ivectors[row].numpy()
            theirs = sequence_models.nnet3_compute(
                model, tmp_path, *inputs, frame_subsampling_factor=3
            )
            assert_close(output[row, : len(theirs)], torch.tensor(theirs), rtol=0, atol=1e-4)
        return output

    before = checked_output(path)
    module.train()(features, ivectors, lengths)["output"].square().mean().backward()
    torch.optim.Adam(module.parameters(), 0.01).step()
    module.constrain_orthonormal()
    module.write(tmp_path / "trained")
    assert (checked_output(tmp_path / "trained") - before).abs().max() > 0.1


def test_an_untrained_model_is_written_with_the_statistics_that_the_module_used(tmp_path):
    config = STEM + layer("top", "BatchNorm dim=12", "stem") + "output-node name=output input=top\n"
    (tmp_path / "config").write_text(config)
    models.kaldi("nnet3-init", tmp_path / "config", tmp_path / "raw")
    with pytest.warns(cc.ChainWarning, match="no statistics"):
        module = load(tmp_path / "raw")
    module.write(tmp_path / "written")
    dims = kaldi.read_nnet(tmp_path / "written").input_dims
    features, ivectors = torch.randn(1, 20, dims["input"]), torch.randn(1, dims["ivector"])
    theirs = sequence_models.nnet3_compute(
        tmp_path / "written",
        tmp_path,
        features[0].numpy(),
        ivectors[0].numpy(),
        frame_subsampling_factor=3,
    )
    assert_close(module(features, ivectors)["output"][0], torch.tensor(theirs), rtol=0, atol=1e-4)
