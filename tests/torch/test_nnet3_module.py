"""Nnet3Module as a torch module, and against Kaldi's stored answers."""

import copy
import io
import pickle
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from chaincore import kaldi
from chaincore.torch import Nnet3Module
from tests.cli.test_chain2 import write_model
from tests.kaldi import tones
from tests.nnet3 import models, sequence_models
from tests.training import DEMO

LENGTHS = [17, 8, 0, 1]
STORED = {"feed-forward": models.STORED_MODEL, "recurrent": sequence_models.STORED_MODEL}


def load(path=DEMO / "final.mdl", **options):
    return Nnet3Module(kaldi.read_nnet(path), **options)


def ragged(dim=12, frames=27):
    """Features, i-vectors and lengths. The padding is NaN, and all utterances have some."""
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(len(LENGTHS), frames, dim, generator=generator)
    for row, length in zip(features, LENGTHS, strict=True):
        row[length:] = torch.nan
    return features, torch.randn(len(LENGTHS), 4, generator=generator), torch.tensor(LENGTHS)


@pytest.fixture(params=STORED)
def every_part(request):
    return STORED[request.param]


def test_an_eg_gives_kaldis_outputs():
    output = load(models.STORED_MODEL)(models.make_eg())["output"]
    assert_close(output, torch.tensor(np.load(models.STORED_ANSWER)), rtol=1e-4, atol=1e-4)
    eg = next(kaldi.read_egs(DEMO / "egs.ark"))
    outputs = load()(eg)
    for name in ("output", "output-xent"):
        expected = torch.tensor(kaldi.open_table(DEMO / f"{name}.ark")[eg.key])
        assert_close(outputs[name][0], expected, rtol=0, atol=1e-4)


def test_each_utterance_of_a_ragged_batch_is_as_if_alone(every_part):
    nnet, (features, ivectors, lengths) = kaldi.read_nnet(every_part), ragged()
    module = Nnet3Module(nnet)
    output = module(features, ivectors, lengths)["output"]
    assert output.shape[:2] == (4, 9)
    for row, (length, ivector) in enumerate(zip(LENGTHS, ivectors, strict=True)):
        alone = nnet.compute(features[row, :length], ivector, frame_subsampling_factor=3)
        assert_close(output[row, : len(alone)], torch.tensor(alone), rtol=1e-4, atol=1e-4)
        assert not output[row, len(alone) :].any()

    together = torch.autograd.grad(output.sin().sum(), module.parameters())
    for row, length in enumerate(LENGTHS):
        if length:
            alone = module(features[None, row, :length], ivectors[None, row])["output"]
            alone.sin().sum().backward()
    for gradient, (name, parameter) in zip(together, module.named_parameters(), strict=True):
        assert gradient.any(), name
        assert_close(gradient, parameter.grad, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("shape", [(0, 5), (2, 0)])
def test_an_empty_batch(shape):
    output = load()(np.zeros((*shape, 13)), np.zeros((shape[0], 4)))["output"]
    assert output.shape == (shape[0], -(-shape[1] // 3), 96)


def test_gradients_of_the_inputs_by_central_differences():
    module = load(tones.MODEL / "am/final.mdl").double()
    features, ivectors, _ = ragged(13)
    inputs = [x.double().requires_grad_() for x in (features[:1, :4], ivectors[:1])]
    assert torch.autograd.gradcheck(lambda *x: module(*x)["output"], inputs, fast_mode=True)


def test_names_are_those_of_the_components():
    module = load(models.STORED_MODEL)
    parameters, buffers = dict(module.named_parameters()), dict(module.named_buffers())
    assert parameters["tdnn.0.weight"].shape == (12, 36)
    assert {"natural.weight", "natural.bias", "tdnn-narrow.weight"} <= set(parameters)
    assert {"fixed.weight", "fixed-scale.weight", "batchnorm.2.running_var"} <= set(buffers)
    assert set(module.state_dict()) == {*parameters, *buffers}


def test_names_that_torch_has_a_use_for(tmp_path):
    names = ["train.weight", "train", "train_", "write", "a..b"]
    text = "".join(
        ["<Nnet3>\ninput-node name=input dim=1\n"]
        + [f"component-node name=n{i} component={n} input=input\n" for i, n in enumerate(names)]
        + ["output-node name=output input=Append(n0, n1, n2, n3, n4)\n\n<NumComponents> 5\n"]
        + [
            f"<ComponentName> {n} <FixedScaleComponent> <Scales> [ {i} ] </FixedScaleComponent>\n"
            for i, n in enumerate(names)
        ]
    )
    (tmp_path / "model").write_text(f"{text}</Nnet3>")
    module = load(tmp_path / "model").train()
    assert module(torch.ones(1, 1, 1))["output"].tolist() == [[[0, 1, 2, 3, 4]]]
    assert set(module.state_dict()) == {
        f"{path}.weight" for path in ("train_.weight_", "train_", "train__", "write_", "a._.b")
    }


def test_training_leaves_the_nnet_alone_and_state_dict_carries_it():
    nnet, batch = kaldi.read_nnet(DEMO / "final.mdl"), ragged(13)
    module = Nnet3Module(nnet)
    before = module(*batch)
    with torch.no_grad():
        module.tdnn2.affine.weight.mul_(2)
    other = Nnet3Module(nnet)
    assert_close(other(*batch), before, rtol=0, atol=0)
    assert_close(torch.func.functional_call(other, module.state_dict(), batch), module(*batch))
    other.load_state_dict(module.state_dict())
    assert_close(other(*batch), module(*batch), rtol=0, atol=0)
    assert not torch.equal(other(*batch)["output"], before["output"])


def through_torch_save(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("clone", [copy.deepcopy, through_torch_save])
def test_a_copy_is_whole_and_its_own(tmp_path, clone):
    module, batch = load(frame_subsampling_factor=2, train_batch_norm=True), ragged(13)
    module(*batch)
    twin = clone(module.eval())
    assert twin.train_batch_norm
    assert_close(twin(*batch), module(*batch), rtol=0, atol=0)
    assert twin.tdnn1.affine.bias.data_ptr() != module.tdnn1.affine.bias.data_ptr()
    for name, each in (("module", module), ("twin", twin)):
        each.write(tmp_path / name)
    assert (tmp_path / "twin").read_bytes() == (tmp_path / "module").read_bytes()
    assert b"chaincore.kaldi" not in pickle.dumps(module)


def test_autocast_and_other_types(every_part):
    module, batch = load(every_part), ragged()
    expected = module(*batch)["output"]
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            output = module(*batch)["output"]
        assert 0 < (output - expected).norm() < 0.03 * expected.norm()
        output.mean().backward()
        assert all(parameter.grad.isfinite().all() for parameter in module.parameters())
    for dtype, error in ((torch.float64, 1e-6), (torch.bfloat16, 0.03)):
        output = module.to(dtype)(*batch)["output"]
        assert output.dtype == dtype
        assert (output - expected).norm() < error * expected.norm()


def test_another_device():
    """An index or a constant that stayed on the CPU would be an error there."""
    module = load(models.STORED_MODEL, train_batch_norm=True).to("meta")
    output = module(*ragged(frames=17))["output"]
    output.sum().backward()
    assert output.is_meta


def test_inside_a_compiled_program():
    module, batch = load(), ragged(13)
    compiled = torch.compile(lambda *x: module(*x)["output"] * 2, backend="eager")
    assert_close(compiled(*batch), module(*batch)["output"] * 2)


def test_outputs_chooses_the_heads():
    module, batch = load(), ragged(13)
    assert list(module(*batch)) == ["output", "output-xent"]
    assert_close(module(*batch, outputs=["output"]), {"output": module(*batch)["output"]})


@pytest.mark.parametrize(
    ("query", "heads", "dummies"),
    [
        ("", ("output-default", "output-default-xent"), ("output", "output-xent")),
        ("?lang=default", ("output", "output-default-xent"), ("output-dummy", "output-xent")),
        ("?lang=fr", ("output-fr", "output-fr-xent"), ("output", "output-xent")),
    ],
)
def test_a_chain2_model_gives_its_trained_heads(tmp_path, monkeypatch, query, heads, dummies):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(DEMO / "final.mdl", "final.mdl")
    write_model(*heads, dummies)
    module, plain, batch = load("final.mdl"), load(), ragged(13)
    eg = next(kaldi.read_egs(DEMO / "egs.ark"))
    assert_close(module(replace(eg, key=eg.key + query)), plain(eg), rtol=0, atol=0)
    outputs, names = module(*batch), heads if query == "?lang=fr" else ("output", "output-xent")
    assert_close([outputs[name] for name in names], list(plain(*batch).values()), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": torch.zeros(27, 13)}, r"\(batch, frames, 13\), not \(27, 13\)"),
        ({"ivectors": None}, r"needs ivectors, of the shape \(4, 4\)"),
        ({"ivectors": torch.zeros(4, 3, 4)}, "take one row"),
        ({"lengths": [1, 2]}, "lengths has 2 values, but features has 4"),
        ({"lengths": [1, 28, 1, 1]}, r"lengths\[1\] is 28, but features has 27 frames"),
        ({"lengths": [1, -1, 1, 1]}, "negative"),
        ({"outputs": ["xent"]}, "no output 'xent'"),
        ({"features": models.make_eg()}, "give it alone"),
    ],
)
def test_bad_arguments(changes, message):
    arguments = dict(zip(("features", "ivectors", "lengths"), ragged(13), strict=True))
    with pytest.raises(ValueError, match=message):
        load()(**arguments | changes)


def test_bad_construction():
    with pytest.raises(TypeError, match="read_nnet"):
        Nnet3Module("final.mdl")
    with pytest.raises(ValueError, match="frame_subsampling_factor"):
        load(frame_subsampling_factor=0)


def test_an_open_length_is_refused_in_export_and_a_static_one_then_works():
    module, (features, ivectors, lengths) = load(models.STORED_MODEL).eval(), ragged()
    features = features.nan_to_num()
    export = partial(torch.export.export, strict=False)  # the default, in later releases
    open_length = {1: torch.export.Dim("frames")}, None
    with pytest.raises(ValueError, match="only with static shapes"):
        export(module, (features, ivectors), dynamic_shapes=open_length)
    with pytest.raises(ValueError, match="`lengths` as None or a list"):
        export(module, (features, ivectors, torch.as_tensor(lengths)))
    exported = export(module, (features, ivectors)).module()
    assert_close(exported(features, ivectors), module(features, ivectors))
