"""Sequences that share rows of the outputs."""

import numpy as np
import pytest
import torch

from chaincore.torch import ChainLoss, chain_loss
from tests import graphs
from tests.training import DEN, OPTS, PDFS, expected_loss, make_case

# Out of order; two overlap, one ends with its row, and row 1 has none.
SEGMENTS = [(2, 11, 9), (0, 3, 4), (2, 1, 12), (0, 15, 5)]
SHAPE = 3, 20, PDFS


def packed_case():
    """The supervision, both outputs with NaN where no segment lies, and the reference's answers."""
    case = make_case(lengths=[length for _, _, length in SEGMENTS])
    values = graphs.outputs(np.random.default_rng(1), 2, *SHAPE)
    outputs, gradients = np.full_like(values, np.nan), np.zeros(values.shape)
    for b, (row, first, length) in enumerate(SEGMENTS):
        place = np.s_[:, row, first : first + length]
        case.y[b, :length], case.xent[b, :length] = outputs[place] = values[place]
    losses, *by_sequence = expected_loss(case)
    for b, (row, first, length) in enumerate(SEGMENTS):
        gradients[:, row, first : first + length] += np.array(by_sequence)[:, b, :length]
    return case.sup, [torch.tensor(x, requires_grad=True) for x in outputs], losses, gradients


@pytest.mark.parametrize("has_lengths", [True, False])
@pytest.mark.parametrize("convert", [list, np.array, torch.IntTensor, torch.LongTensor])
def test_losses_and_gradients_equal_the_reference(convert, has_lengths):
    sup, outputs, losses, gradients = packed_case()
    sup = sup if has_lengths else sup.with_lengths(None)
    loss = chain_loss(OPTS, DEN, sup, *outputs, segments=convert(SEGMENTS), reduction="none")
    np.testing.assert_allclose(loss.detach(), losses, rtol=1e-5)
    found = torch.stack(torch.autograd.grad(loss.sum(), outputs))
    np.testing.assert_allclose(found, gradients, atol=1e-5)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_module_divides_by_the_segments_frames(is_compiled):
    sup, (y, xent), losses, gradients = packed_case()
    criterion, frames = ChainLoss(OPTS, DEN), sup.weights @ sup.lengths
    if is_compiled:
        torch.compiler.reset()
        criterion = torch.compile(criterion, backend="aot_eager")
    transposed = y.mT.contiguous().mT
    loss = criterion(transposed, sup.with_lengths(None), xent, segments=torch.tensor(SEGMENTS))
    assert loss.item() == pytest.approx(losses.sum() / frames, rel=1e-5)
    found = torch.stack(torch.autograd.grad(loss * frames, (y, xent)))
    np.testing.assert_allclose(found, gradients, atol=1e-5)


def test_no_segments_have_no_gradient():
    y = torch.ones(SHAPE, requires_grad=True)
    loss = chain_loss(OPTS, DEN, graphs.to_sup([]), y, segments=torch.empty(0, 3, dtype=torch.int))
    loss.backward()
    assert loss == 0
    assert not y.grad.any()


@pytest.mark.parametrize(
    ("segments", "shape", "message"),
    [
        ([(0, 0, 4)] * 2, SHAPE, r"supervision's 1 sequences, but its shape is \(2, 3\)"),
        ([(0, 4)], SHAPE, r"its shape is \(1, 2\)"),
        ([(0, 0.5, 4)], SHAPE, "segments must be whole numbers"),
        ([(-1, 0, 4)], SHAPE, r"segments\[0\] is \(-1, 0, 4\), but nothing in it may be negative"),
        ([(3, 0, 4)], SHAPE, "nnet_output has 3 rows"),
        ([(0, 17, 4)], SHAPE, "nnet_output has 20 frames"),
        ([(0, 2**31 - 1, 4)], SHAPE, "nnet_output has 20 frames"),
        ([(0, 0, 5)], SHAPE, r"the supervision's lengths\[0\] is 4"),
        ([(0, 0, 4)], (20, PDFS), "not a matrix"),
    ],
)
def test_bad_segments_are_named(segments, shape, message):
    with pytest.raises(ValueError, match=message):
        chain_loss(OPTS, DEN, make_case(lengths=[4]).sup, torch.zeros(shape), segments=segments)
