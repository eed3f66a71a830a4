import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import chaincore as cc
from chaincore.torch import ChainLoss, chain_loss
from tests import graphs, training
from tests.torch.tensors import leaves
from tests.training import DEMO, DEN, OPTS, PDFS, expected_loss, make_case


@pytest.mark.parametrize("boost", [0, 0.5])
@pytest.mark.parametrize("apply_deriv_weights", [True, False])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_loss_and_gradients_equal_the_reference(reduction, apply_deriv_weights, boost):
    case, opts = make_case(frames=14), replace(OPTS, boost=boost)
    case.y[0, 2, 3] = -35
    losses, grad, xent_grad = expected_loss(case, opts, apply_deriv_weights)
    y, xent = leaves(case)
    criterion = ChainLoss(opts, DEN, reduction=reduction, apply_deriv_weights=apply_deriv_weights)
    loss = criterion(y, case.sup, xent)
    loss.sum().backward()

    frames = case.sup.weights @ case.sup.lengths if reduction == "mean" else 1
    expected = losses if reduction == "none" else losses.sum()
    np.testing.assert_allclose(loss.detach() * frames, expected, rtol=1e-5)
    np.testing.assert_allclose(y.grad * frames, grad, atol=1e-5)
    np.testing.assert_allclose(xent.grad * frames, xent_grad, atol=1e-5)


@pytest.mark.parametrize("kind", training.EG_KINDS)
def test_loss_and_gradients_equal_kaldis(kind):
    case, (expected, grad, xent_grad) = training.kaldi_case(kind)
    y, xent = leaves(case)
    den = cc.DenominatorGraph(DEMO / "den.fst")
    loss = chain_loss(OPTS, den, case.sup, y, xent, reduction="sum")
    loss.backward()
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(y.grad, grad, atol=1e-4)
    np.testing.assert_allclose(xent.grad, xent_grad, atol=1e-4)


def test_details_give_kaldis_figures_for_the_demo():
    criterion = ChainLoss(OPTS, cc.DenominatorGraph(DEMO / "den.fst"), reduction="sum")
    tables = [cc.kaldi.open_table(DEMO / name) for name in ("output.ark", "output-xent.ark")]
    totals = 0
    for eg in cc.kaldi.read_egs(DEMO / "egs.ark"):
        y, xent = (torch.tensor(table[eg.key], requires_grad=True) for table in tables)
        loss, parts = criterion(y, eg.supervisions["output"], xent, return_details=True)
        assert not any(part.requires_grad for part in parts)
        penalties = parts.tot_l2_term + parts.tot_out_of_range_term
        assert -loss.item() == pytest.approx(parts.tot_like + penalties + 0.2 * parts.tot_xent)
        assert parts.tot_like == pytest.approx((parts.num_logprob - parts.den_logprob).item())
        totals += torch.stack([parts.tot_like, parts.tot_xent, parts.tot_weight])
    assert totals[2] == 382
    np.testing.assert_allclose(totals[:2] / 382, [-0.134708, -0.837136], atol=2e-6)


def test_failures_and_padding_have_no_gradient():
    case, (losses, grad, xent_grad) = training.case_with_failures()
    y, xent = leaves(case)
    with pytest.warns(cc.ChainWarning, match=r"0 \(NON_FINITE_INPUT\), 2 \(NO_PATH\)") as caught:
        loss, details = chain_loss(
            OPTS, DEN, case.sup, y, xent, reduction="none", return_details=True
        )
    loss.sum().backward()
    assert [warning.filename for warning in caught] == [__file__]
    assert details.status.tolist() == [cc.Status.NON_FINITE_INPUT, 0, cc.Status.NO_PATH]
    np.testing.assert_allclose(loss.detach(), losses, rtol=1e-5)
    for output, expected in ((y, grad), (xent, xent_grad)):
        np.testing.assert_allclose(output.grad, expected, atol=1e-5)
        assert output.grad.count_nonzero() == output.grad[1, :4].count_nonzero()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sequence_whose_xent_output_is_not_finite_fails_alone(value):
    case, (losses, *gradients) = training.case_with_bad_xent(value)
    outputs, criterion = leaves(case), ChainLoss(OPTS, DEN, reduction="none")
    with pytest.warns(cc.ChainWarning, match=r"1 of 3 sequences failed: 0 \(NON_FINITE_INPUT"):
        loss, details = criterion(outputs[0], case.sup, outputs[1], return_details=True)
    np.testing.assert_allclose(loss.detach(), losses, rtol=1e-5)
    found = torch.stack(torch.autograd.grad(loss.sum(), outputs))
    np.testing.assert_allclose(found, gradients, atol=1e-5)

    case.y[0, 3] = np.nan
    with pytest.warns(cc.ChainWarning):
        _, of_the_core = criterion(torch.tensor(case.y), case.sup, outputs[1], return_details=True)
    torch.testing.assert_close(details, of_the_core, equal_nan=True)


@pytest.mark.parametrize("weights", [[], [0]])
def test_the_mean_over_no_frames_is_zero(weights):
    sup = graphs.to_sup([graphs.linear([1, 2])] * len(weights), weights=weights)
    y = torch.ones(len(weights), 2, PDFS, requires_grad=True)
    loss = chain_loss(OPTS, DEN, sup, y, y)
    loss.backward()
    assert loss == 0
    assert not y.grad.any()


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda y: y.transpose(0, 1).flatten(0, 1),
        lambda y: y.mT.contiguous().mT,
        lambda y: y.repeat_interleave(3, dim=1)[:, ::3],
        lambda y: y.double(),
    ],
    ids=["Kaldi's rows", "transposed", "subsampled", "float64"],
)
def test_layouts_agree(lay_out):
    case = make_case()
    losses, *gradients = expected_loss(case)
    outputs = leaves(case)
    loss = chain_loss(OPTS, DEN, case.sup, *map(lay_out, outputs), reduction="none")
    assert loss.dtype == lay_out(outputs[0]).dtype
    np.testing.assert_allclose(loss.detach(), losses, rtol=1e-5)
    found = torch.stack(torch.autograd.grad(loss.sum(), outputs))
    np.testing.assert_allclose(found, gradients, atol=1e-5)


def test_float8_is_converted():
    case = make_case()
    y = torch.tensor(case.y).to(torch.float8_e4m3fn)
    assert chain_loss(OPTS, DEN, case.sup, y) == chain_loss(OPTS, DEN, case.sup, y.float())


def test_the_module_has_no_state_and_can_be_copied():
    case = make_case()
    criterion, y = ChainLoss(OPTS, DEN), torch.tensor(case.y)
    assert criterion.state_dict() == {}
    assert "12 states" in repr(criterion)
    for other in (copy.deepcopy(criterion), pickle.loads(pickle.dumps(criterion)).half()):
        assert other(y, copy.deepcopy(case.sup)) == criterion(y, case.sup)


def test_a_device_without_kernels_is_named():
    with FakeTensorMode():
        y = torch.empty(3, 12, PDFS, device="mps")
    with pytest.raises(ValueError, match="a CPU or a CUDA device, not on mps"):
        chain_loss(OPTS, DEN, make_case().sup, y)


Y = torch.zeros(3, 12, PDFS)
SHORT_WEIGHTS = cc.Supervision(make_case().sup.fsts, deriv_weights=np.ones((3, 5)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"opts": {}}, TypeError, "opts must be a ChainOptions, not dict"),
        ({"den": "den.fst"}, TypeError, "den must be a DenominatorGraph, not str"),
        ({"sup": Y}, TypeError, "sup must be a Supervision, not Tensor"),
        ({"sup": SHORT_WEIGHTS}, ValueError, r"is 12, but deriv_weights\[0\] has 5"),
        ({"reduction": "avg"}, ValueError, "reduction must be .* not 'avg'"),
        ({"nnet_output": Y.numpy()}, TypeError, "must be a Tensor, not ndarray"),
        ({"nnet_output": Y.long()}, TypeError, "must hold floats, not torch.int64"),
        ({"nnet_output": Y[None]}, ValueError, r"its shape is \(1, 3, 12, 7\)"),
        ({"nnet_output": Y[0, :11]}, ValueError, "11 rows, not a multiple of 3"),
        ({"nnet_output": Y[:2]}, ValueError, "has 3 sequences, but nnet_output has 2"),
        ({"nnet_output": Y[:, :10]}, ValueError, "is 12, but nnet_output has 10 frames"),
        ({"nnet_output": Y[:, :, :3]}, ValueError, "nnet_output has 3 columns"),
        ({"nnet_output": Y[:, :1].expand(3, 2**31, PDFS)}, ValueError, "2147483648 frames"),
        ({"xent_output": Y[:, :1]}, ValueError, r"\(3, 1, 7\), but nnet_output has \(3, 12, 7\)"),
        ({"xent_output": Y.to("meta")}, ValueError, "is on meta, but nnet_output is on cpu"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    sound = {"opts": OPTS, "den": DEN, "sup": make_case().sup, "nnet_output": Y}
    with pytest.raises(error, match=message):
        chain_loss(**sound | arguments)
