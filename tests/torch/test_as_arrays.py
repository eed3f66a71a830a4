"""The NumPy API takes a tensor wherever it takes an output."""

import numpy as np
import pytest
import torch

import chaincore as cc
from tests.torch.tensors import leaves
from tests.training import DEN, OPTS, make_case

CASE = make_case()


def totals(y, xent):
    scorer = cc.ChainScorer(OPTS, DEN)
    scorer.add(CASE.sup, y, xent)
    return scorer.totals


CALLS = {
    "align": lambda y, _: vars(cc.align(CASE.sup, y)),
    "objective": lambda y, _: vars(cc.compute_chain_objf_and_deriv(OPTS, DEN, CASE.sup, y)),
    "denominator": lambda y, _: vars(cc.denominator_forward_backward(DEN, y)),
    "numerator": lambda y, _: vars(cc.numerator_forward_backward(CASE.sup, y)),
    "scorer": totals,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_a_tensor_with_a_gradient_does_as_well_as_an_array(call, dtype):
    tensors = leaves(CASE, dtype)
    arrays = [np.array(tensor.tolist(), np.float32) for tensor in tensors]
    np.testing.assert_equal(CALLS[call](*tensors), CALLS[call](*arrays))


def test_a_tensor_of_integers_is_refused():
    with pytest.raises(TypeError, match="must hold floats, not int16"):
        cc.align(CASE.sup, torch.zeros(CASE.y.shape, dtype=torch.int16))
