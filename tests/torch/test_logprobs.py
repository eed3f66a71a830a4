import numpy as np
import pytest
import torch

import chaincore as cc
from chaincore.torch import denominator_logprob, numerator_logprob
from tests import graphs, reference
from tests.torch.tensors import leaves
from tests.training import DEN, DEN_GRAPH, PDFS, case_with_failures, make_case


def test_each_half_has_its_own_posteriors_as_gradient():
    case = make_case()
    y, _ = leaves(case)
    num = numerator_logprob(case.sup, y)
    den = denominator_logprob(DEN, y, torch.tensor([9, 4, 12]), leaky_hmm_coefficient=0.1)
    expected_num = reference.numerator(case.numerators[1], case.y[1, :4])
    expected_den = reference.denominator(DEN_GRAPH, case.y[1, :4], 0.1)
    for logprobs, (logprob, posteriors) in ((num, expected_num), (den, expected_den)):
        (grad,) = torch.autograd.grad(logprobs[1], y)
        assert logprobs[1].item() == pytest.approx(logprob, abs=1e-4)
        np.testing.assert_allclose(grad[1, :4], posteriors, atol=1e-5)
        assert grad.count_nonzero() == grad[1, :4].count_nonzero()


def ctc_graph(target):
    """State 0 is the start, and state i + 1 has just read symbol i of blank, a, blank, b, ..."""
    symbols = [0, *(symbol for label in target for symbol in (label, 0))]
    arcs = [(0, 1, 1, 0), (0, 2, symbols[1] + 1, 0)]
    for i, symbol in enumerate(symbols):
        may_skip = i >= 2 and symbol != symbols[i - 2]
        arcs += [(j + 1, i + 1, symbol + 1, 0) for j in range(max(0, i - 1 - may_skip), i + 1)]
    return cc.Fst.from_arcs(arcs, {len(symbols): 0, len(symbols) - 1: 0})


def test_a_ctc_shaped_numerator_equals_ctc_loss():
    targets, lengths = [[1, 2, 2, 3], [4], [5, 5, 5, 1, 6, 1]], [30, 7, 22]
    logits = torch.tensor(graphs.outputs(np.random.default_rng(0), 3, 30, PDFS), requires_grad=True)
    ours = -numerator_logprob(
        cc.Supervision(map(ctc_graph, targets), lengths), logits.log_softmax(2)
    )
    theirs = torch.nn.functional.ctc_loss(
        logits.double().log_softmax(2).transpose(0, 1),
        torch.tensor([label for target in targets for label in target]),
        lengths,
        list(map(len, targets)),
        reduction="none",
    )
    np.testing.assert_allclose(ours.detach(), theirs.detach(), rtol=1e-6)
    gradients = [torch.autograd.grad(loss.sum(), logits)[0] for loss in (ours, theirs)]
    np.testing.assert_allclose(*gradients, atol=2e-6)


@pytest.mark.parametrize("criterion", [lambda x: x, torch.square, torch.exp])
def test_a_failed_sequence_has_zero_gradient_whatever_flows_back(criterion):
    case, _ = case_with_failures()
    y, _ = leaves(case)
    with pytest.warns(cc.ChainWarning, match="2 of 3"):
        num = numerator_logprob(case.sup, y)
    with pytest.warns(cc.ChainWarning, match="1 of 3"):
        den = denominator_logprob(DEN, y, case.sup.lengths)
    assert num[0].isnan()
    assert den[0].isnan()
    assert num[2] == -torch.inf
    for logprob, failed in ((num, [0, 2]), (den, [0])):
        (grad,) = torch.autograd.grad(criterion(logprob).sum(), y)
        assert grad[1].any()
        assert grad.isfinite().all()
        assert not grad[failed].any()


@pytest.mark.parametrize(
    "lengths", [None, [5, 5], np.array([5, 5], np.uint8), torch.full([2], 5.0)]
)
def test_lengths_come_in_any_form(lengths):
    y = torch.tensor(graphs.outputs(np.random.default_rng(0), 2, 5, 2))
    logprob = denominator_logprob(graphs.to_den(graphs.D2), y, lengths, leaky_hmm_coefficient=0)
    torch.testing.assert_close(logprob, y.exp().mean(2).log().sum(1))


@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [
        ((2, 5), [5, 4.5], "whole numbers"),
        ((2, 5), [5, -1], r"lengths\[1\] is -1"),
        ((2, 5), [5, 2**32 + 1], "nnet_output has 5 frames"),
        ((2, 5), [[5, 5]], "one value a sequence"),
        ((2, 5), [5], "1 lengths, but nnet_output has 2"),
        ((10,), None, "needs the batch size"),
    ],
)
def test_bad_lengths_are_refused(shape, lengths, message):
    with pytest.raises(ValueError, match=message):
        denominator_logprob(DEN, torch.zeros(*shape, PDFS), lengths)


def test_without_the_clamp_the_denominator_follows_any_outputs():
    y = torch.tensor(graphs.outputs(np.random.default_rng(0), 1, 6, PDFS, scale=40))
    logprob = denominator_logprob(DEN, y.requires_grad_(), clamp_outputs=False)
    expected = reference.denominator(DEN_GRAPH, y[0].detach().numpy(), 1e-5, limit=np.inf)
    assert logprob.item() == pytest.approx(expected[0], abs=1e-4)
    np.testing.assert_allclose(torch.autograd.grad(logprob, y)[0][0], expected[1], atol=1e-5)
