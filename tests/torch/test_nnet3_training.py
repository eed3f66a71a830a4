"""Nnet3Module's batch norm, constraint, gradient rules and files, with no Kaldi."""

import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from chaincore import kaldi
from tests.nnet3 import models, sequence_models
from tests.torch.test_nnet3_module import LENGTHS, load, ragged
from tests.training import DEMO


def lone_component(tmp_path, kind, fields, **options):
    (tmp_path / "model").write_text(
        "<Nnet3>\ninput-node name=input dim=4\ncomponent-node name=c component=c input=input\n"
        "output-node name=output input=c\n\n<NumComponents> 1\n"
        f"<ComponentName> c <{kind}Component> {fields} </{kind}Component> </Nnet3>"
    )
    return load(tmp_path / "model", frame_subsampling_factor=1, **options)


def test_batch_norm_is_frozen_unless_asked():
    module, batch = load(), ragged(13)
    expected = module.eval()(*batch)
    assert_close(module.train()(*batch), expected, rtol=0, atol=0)
    module.train_batch_norm = True
    assert_close(module.eval()(*batch), expected, rtol=0, atol=0)
    assert_close(module.state_dict(), load().state_dict(), rtol=0, atol=0)
    assert (module.train()(*batch)["output"] - expected["output"]).abs().max() > 0.1


def test_batch_norm_trains_on_the_real_frames_alone(tmp_path):
    fields = "<Dim> 4 <BlockDim> 2 <Epsilon> 0.01 <TargetRms> 0.5 <TestMode> F <Count> 9"
    fields += " <StatsMean> [ 1 2 ] <StatsVar> [ 3 4 ]"
    module = lone_component(tmp_path, "BatchNorm", fields, train_batch_norm=True)
    features, _, lengths = ragged(4)
    is_real = torch.arange(27) < lengths[:, None]
    output = module(features.requires_grad_(), lengths=lengths)["output"][is_real].view(-1, 2)

    real = features[is_real].view(-1, 2)
    expected = 0.5 * (real - real.mean(0)) / (real.var(0, correction=0) + 0.01).sqrt()
    assert len(output) == 2 * sum(LENGTHS)
    assert_close(output, expected)
    assert_close(*(torch.autograd.grad(y.exp().sum(), features) for y in (output, expected)))
    assert_close(module.c.running_mean, 0.9 * torch.tensor([1, 2]) + 0.1 * real.mean(0))
    assert_close(module.c.running_var, 0.9 * torch.tensor([3, 4]) + 0.1 * real.var(0, correction=0))


def test_the_constraint_converges_and_spares_other_matrices():
    module = load(models.STORED_MODEL)
    with torch.no_grad():
        module.linear.weight.mul_(3)
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    for _ in range(60):
        module.constrain_orthonormal()
    moved = {name for name, now in module.state_dict().items() if not now.equal(before[name])}
    assert moved == {"affine.weight", "linear.weight"}
    assert_close(torch.linalg.svdvals(module.affine.weight), torch.ones(5))
    floating = torch.linalg.svdvals(module.linear.weight)
    assert_close(floating, floating.mean().expand(12))
    assert floating[0] > 2

    frozen = load(models.STORED_MODEL).requires_grad_(False)
    frozen.constrain_orthonormal()
    assert frozen.affine.weight.equal(before["affine.weight"])


TRUNCATION = "<Scale> 0.5 <ClippingThreshold> 3 <ZeroingThreshold> 2 <ZeroingInterval> 2"
TRUNCATION += " <RecurrenceInterval> 1"


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("NoOp", "<BackpropScale> 0.5", [0.5, 2, 2.5, 0.5]),
        ("ClipGradient", "<ClippingThreshold> 3 <NormBasedClipping> F", [1, 3, 3, 1]),
        ("ClipGradient", "<ClippingThreshold> 3 <NormBasedClipping> T", [1, 1.5, 1.5, 1]),
        ("ClipGradient", "<ClippingThreshold> 0 <NormBasedClipping> T", [0, 0, 0, 0]),
        ("BackpropTruncation", TRUNCATION, [0.5, 1.5, 0, 0.5]),
    ],
)
def test_components_that_change_the_gradient(tmp_path, kind, fields, expected):
    module = lone_component(tmp_path, kind, f"<Dim> 4 {fields}")
    features = torch.zeros(1, 4, 4, requires_grad=True)
    (module(features)["output"].sum(2) * torch.tensor([1, 4, 5, 1])).sum().backward()
    assert features.grad[0, :, 0].tolist() == expected


def test_a_loss_scaled_for_float16_is_not_clipped(tmp_path):
    module = lone_component(tmp_path, "BackpropTruncation", f"<Dim> 4 {TRUNCATION}")
    features = torch.zeros(1, 4, 4, requires_grad=True)
    with torch.autocast("cpu", torch.float16):
        output = module(features)["output"]
    (1024 * output.sum()).backward()
    assert (features.grad == 512).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize(
    "path", [models.STORED_MODEL, sequence_models.STORED_MODEL, DEMO / "final.mdl"]
)
def test_what_was_not_trained_is_written_as_it_was_read(tmp_path, path, dtype):
    load(path).to(dtype).write(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("binary", [True, False])
def test_the_written_model_is_the_trained_one(tmp_path, binary):
    module, batch = load(train_batch_norm=True), ragged(13)
    module(*batch)["output"].square().mean().backward()
    torch.optim.Adam(module.parameters()).step()
    module.write(path := tmp_path / "new.mdl", binary=binary)
    assert path.read_bytes().startswith(b"\0B" if binary else b"<TransitionModel>")
    assert_close(load(path).state_dict(), module.state_dict(), rtol=0, atol=0)
    pdf_ids = [kaldi.read_transition_model(p).pdf_ids for p in (path, DEMO / "final.mdl")]
    np.testing.assert_array_equal(*pdf_ids)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (torch.full((96, 64), torch.nan), "not finite"),
        (torch.full((96, 64), 1e60, dtype=torch.float64), "not finite"),
        (torch.zeros(97, 64), r"the shape \(97, 64\)"),
    ],
)
def test_a_bad_parameter_is_refused_and_the_old_file_stays(tmp_path, weight, message):
    (path := tmp_path / "final.mdl").write_text("old")
    module = load()
    module.output.affine.weight = torch.nn.Parameter(weight)
    with pytest.raises(ValueError, match=rf"output\.affine\.weight.*{message}"):
        module.write(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_distributed_training_may_leave_a_head_out(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    distributed, batch = torch.distributed, ragged(13)
    alone = load()
    alone(*batch)["output"].sum().backward()
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        for find_unused in (False, True):
            module = torch.nn.parallel.DistributedDataParallel(
                load(), find_unused_parameters=find_unused
            )
            for _ in range(3):
                module.zero_grad()
                module(*batch)["output"].sum().backward()
            assert_close(module.module.tdnn1.affine.weight.grad, alone.tdnn1.affine.weight.grad)
            unused = module.module.xent.affine.weight.grad
            assert unused is None or not unused.any()
        del module  # if DDP outlives the process group, gloo can deadlock as it is freed
    finally:
        distributed.destroy_process_group()
