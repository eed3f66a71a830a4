"""A small batch, and its loss by the float64 reference, for the PyTorch and JAX tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import chaincore as cc
from bench.kaldi_peer import ask_oracle
from tests import graphs, reference
from tests.outside import ROOT, kaldi_program

DEMO = Path(cc.__file__).parent / "demo"
KALDI_EGS = ROOT / "tests" / "kaldi" / "data"
EG_KINDS = ("constrained", "unconstrained", "e2e")
PDFS = 7
OPTS = cc.ChainOptions(l2_regularize=0.01, leaky_hmm_coefficient=0.1, xent_regularize=0.2)
DEN_GRAPH = graphs.chain_like(np.random.default_rng(0), 12, PDFS)
DEN = graphs.to_den(DEN_GRAPH)


@dataclass
class Case:
    numerators: list
    sup: cc.Supervision
    y: np.ndarray
    xent: np.ndarray


def make_case(seed=0, lengths=(9, 4, 12), frames=12, most_labels=4):
    rng = np.random.default_rng(seed)
    sizes = [rng.integers(1, min(length, most_labels) + 1) for length in lengths]
    numerators = [graphs.linear(rng.integers(1, PDFS + 1, n), cost=8, loops=True) for n in sizes]
    sup = graphs.to_sup(
        numerators,
        lengths,
        weights=rng.uniform(0.5, 2, len(lengths)),
        deriv_weights=[rng.uniform(0, 1, length) for length in lengths],
    )
    y, logits = graphs.outputs(rng, 2, len(lengths), frames, PDFS)
    return Case(numerators, sup, y, log_softmax(logits, axis=2))


def expected_loss(case, opts=OPTS, apply_deriv_weights=True):
    """Each sequence's loss, and the gradients of their sum for the two outputs."""
    losses, grad, xent_grad = [], np.zeros(case.y.shape), np.zeros(case.y.shape)
    for b, (length, weight) in enumerate(zip(case.sup.lengths, case.sup.weights, strict=True)):
        y = case.y[b, :length].astype(np.float64)
        num, num_post = reference.numerator(case.numerators[b], y)
        boosted = y - opts.boost * num_post
        den, den_post = reference.denominator(DEN_GRAPH, boosted, opts.leaky_hmm_coefficient)
        excess = y - y.clip(-30, 30)
        l2, out_of_range = opts.l2_regularize, opts.out_of_range_regularize
        penalty = 0.5 * (l2 * y**2 + out_of_range * excess**2).sum()
        xent = opts.xent_regularize * (num_post * case.xent[b, :length]).sum()
        losses.append(weight * (den - num + penalty - xent))
        scale = weight * (case.sup.deriv_weights[b, :length, None] if apply_deriv_weights else 1)
        grad[b, :length] = scale * (den_post - num_post + l2 * y + out_of_range * excess)
        xent_grad[b, :length] = -scale * opts.xent_regularize * num_post
    return np.array(losses), grad, xent_grad


def kaldi_case(kind):
    """Merged egs with random outputs, and Kaldi's summed loss and gradients under OPTS."""
    egs = f"ark:{KALDI_EGS / kind}.merged.ark"
    eg = next(cc.kaldi.read_egs(egs))
    sup = eg.supervisions["output"]
    shape = len(sup), sup.lengths[0], eg.num_pdfs["output"]
    y, logits = graphs.outputs(np.random.default_rng(0), 2, *shape)
    case = Case([], sup, y, log_softmax(logits, axis=2))
    answer = ask_oracle(
        kaldi_program("oracle"),
        "objf",
        DEMO / "den.fst",
        y,
        supervision=egs,
        l2_regularize=OPTS.l2_regularize,
        leaky_hmm_coefficient=OPTS.leaky_hmm_coefficient,
    )
    deriv, xent_deriv = answer.derivs[0], OPTS.xent_regularize * answer.derivs[1]
    objective = answer.figures["tot_like"] + answer.figures["tot_l2_term"]
    scale = -1 if sup.deriv_weights is None else -sup.deriv_weights[:, :, None]
    return case, (-objective - (xent_deriv * case.xent).sum(), scale * deriv, scale * xent_deriv)


def case_with_bad_xent(value):
    """Sequence 0 has `value` on a frame of its xent output, and so adds 10 a weighted frame."""
    case = make_case()
    losses, *gradients = expected_loss(case)
    case.xent[0, 3] = value
    losses[0] = 10 * case.sup.weights[0] * case.sup.lengths[0]
    for gradient in gradients:
        gradient[0] = 0
    return case, (losses, *gradients)


def case_with_failures():
    """Sequence 0 has a NaN, 1 is sound, and 2 is too short. All padding is NaN."""
    case = make_case(lengths=(9, 4, 2))
    case.numerators[2] = graphs.linear([1, 2, 3])
    case.sup = graphs.to_sup(case.numerators, case.sup.lengths)
    for output in (case.y, case.xent):
        output[0, 3, 1] = np.nan
        output[np.arange(12) >= case.sup.lengths[:, None]] = np.nan
    alone = Case(case.numerators[1:2], case.sup[1], case.y[1:2], case.xent[1:2])
    losses, *gradients = expected_loss(alone, apply_deriv_weights=False)
    return case, ([90, losses[0], 20], *(np.pad(g, ((1, 1), (0, 0), (0, 0))) for g in gradients))
