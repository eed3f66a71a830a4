"""Sizes past 32 bits are refused before anything of that size is allocated."""

import numpy as np
import pytest

import chaincore as cc
from tests.training import DEN, OPTS, PDFS

SUP = cc.Supervision([cc.Fst.from_arcs([(0, 0, 1, 0)], {0: 0})])


@pytest.mark.parametrize(
    "call",
    [
        lambda y: cc.compute_chain_objf_and_deriv(OPTS, DEN, SUP, y),
        lambda y: cc.denominator_forward_backward(DEN, y, [5]),
        lambda y: cc.numerator_forward_backward(SUP, y),
        lambda y: cc.align(SUP, y),
    ],
    ids=["objective", "denominator", "numerator", "align"],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2**31, PDFS), (2**31, PDFS)])
def test_too_many_frames(call, dtype, shape):
    with pytest.raises(ValueError, match="2147483648 frames, but the limit"):
        call(np.broadcast_to(np.zeros(PDFS, dtype), shape))


@pytest.mark.parametrize(
    ("name", "arcs"),
    [("arcs", np.tile([0, 0, 1, 0], (2**18, 1))), ("states", [(0, 2**18 - 1, 1, 0)])],
)
def test_too_large_a_supervision(name, arcs):
    fst = cc.Fst.from_arcs(arcs, {0: 0})
    half = cc.Supervision([fst] * 2**12)
    for make in (lambda: cc.Supervision(half.fsts * 2), lambda: cc.Supervision.merge([half] * 2)):
        with pytest.raises(ValueError, match=f"2147483648 {name}, but the limit"):
            make()
