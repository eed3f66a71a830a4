"""The backward pass under the tools of training loops."""

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import chaincore as cc
from chaincore.torch import ChainLoss, ctc_loss, numerator_logprob
from tests import graphs
from tests.torch.tensors import leaves
from tests.training import DEN, OPTS, make_case

CRITERION = ChainLoss(OPTS, DEN)
CASE = make_case()


def loss_of(y, xent):
    return CRITERION(y, CASE.sup, xent)


def gradients(outputs, scale=1):
    return torch.stack(torch.autograd.grad(scale * loss_of(*outputs), outputs))


def test_the_gradient_scales_exactly():
    assert torch.equal(gradients(leaves(CASE), 0.25), 0.25 * gradients(leaves(CASE)))


def test_a_retained_graph_repeats():
    outputs = leaves(CASE)
    loss = loss_of(*outputs)
    for retain_graph in (True, True, False):
        grads = torch.autograd.grad(loss, outputs, retain_graph=retain_graph)
        assert torch.equal(torch.stack(grads), gradients(outputs))
    with pytest.raises(RuntimeError, match="a second time"):
        loss.backward()


@pytest.mark.skipif(
    not hasattr(torch._C._autograd, "_get_current_graph_task_keep_graph"),
    reason="this torch cannot say whether a backward pass is the last",
)
@pytest.mark.parametrize("retain_graph", [False, True])
def test_the_last_backward_pass_reuses_the_derivative(retain_graph):
    y, _ = leaves(CASE)
    logprob = numerator_logprob(CASE.sup, y)
    operator = logprob.grad_fn.next_functions[0][0]  # behind the cast of its result
    address = operator.saved_tensors[0].data_ptr()
    addresses = []
    operator.register_hook(lambda grads, _: addresses.append(grads[0].data_ptr()))
    logprob.sum().backward(retain_graph=retain_graph)
    assert (addresses == [address]) != retain_graph


def test_grad_scaler_undoes_its_scale():
    outputs, scaler = leaves(CASE), torch.amp.GradScaler("cpu")
    scaler.scale(loss_of(*outputs)).backward()
    scaler.unscale_(torch.optim.SGD(outputs))
    assert torch.equal(torch.stack([output.grad for output in outputs]), gradients(outputs))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32_and_scaled_before_the_cast(dtype):
    halves = leaves(CASE, dtype)
    floats = [half.detach().float().requires_grad_() for half in halves]
    with torch.autocast("cpu", dtype):
        loss = loss_of(*halves)
    assert loss.dtype == torch.float32
    assert loss == loss_of(*floats)
    scaled = torch.stack(torch.autograd.grad(2**15 * loss, halves))
    assert torch.equal(scaled, gradients(floats, 2**15).to(dtype))
    if dtype == torch.float16:
        assert not torch.equal(scaled, 2**15 * gradients(floats).to(dtype))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_gives_the_same_gradient(use_reentrant):
    outputs = leaves(CASE)
    checkpoint(loss_of, *outputs, use_reentrant=use_reentrant).backward()
    assert torch.equal(torch.stack([output.grad for output in outputs]), gradients(outputs))


def test_either_output_may_be_frozen():
    y, xent = outputs = leaves(CASE)
    loss_of(y, xent.detach()).backward()
    loss_of(y.detach(), xent).backward()
    assert torch.equal(torch.stack([y.grad, xent.grad]), gradients(outputs))


def test_a_batch_of_failures_still_has_a_backward_pass():
    outputs = leaves(CASE)
    with pytest.warns(cc.ChainWarning, match="3 of 3"):
        loss = CRITERION(outputs[0], graphs.to_sup([graphs.linear([1])] * 3), outputs[1])
    assert loss == 10
    found = torch.stack(torch.autograd.grad(loss, outputs))
    np.testing.assert_array_equal(found, 0)


def test_second_derivatives_are_refused():
    outputs = leaves(CASE)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(loss_of(*outputs), outputs, create_graph=True)


@pytest.mark.parametrize(
    "loss",
    [
        lambda y: CRITERION(y, CASE.sup),
        lambda xent: loss_of(leaves(CASE)[0].detach(), xent),
        lambda y: numerator_logprob(CASE.sup, y),
        lambda y: ctc_loss(y[0], torch.tensor([1]), 2, 1),
    ],
)
def test_forward_mode_is_refused_and_not_given_a_slope_of_0(loss):
    y = leaves(CASE)[0].detach()
    with pytest.raises(NotImplementedError, match="no forward-mode"):
        torch.func.jvp(loss, (y,), (torch.ones_like(y),))
