import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import chaincore as cc
from tests.torch import k2_answers

with np.load(k2_answers.PATH) as stored:
    K2 = dict(stored)


def k2_dict(arcs):
    """As `k2.Fsa.as_dict()`: rows of source, destination, label and the bits of a score."""
    table = torch.tensor(arcs).reshape(-1, 4)
    return {"arcs": torch.cat([table[:, :3].int(), table[:, 3:].float().view(torch.int32)], 1)}


def graphs_of_k2(kind):
    return [cc.Fst.from_k2({"arcs": torch.tensor(K2[f"{kind}.{b}"])}) for b in range(3)]


@pytest.mark.parametrize("kind", ["ctc", "modified_ctc", "by_hand"])
def test_losses_and_gradients_equal_k2s(kind):
    opts = cc.ChainOptions(leaky_hmm_coefficient=0, clamp_outputs=False)
    den = cc.DenominatorGraph(graphs_of_k2("denominator")[0], boundary="utterance")
    log_probs = torch.tensor(K2["log_probs"], requires_grad=True)
    sup, segments = cc.Supervision(graphs_of_k2(kind)), k2_answers.SEGMENTS
    loss, details = cc.torch.chain_loss(
        opts, den, sup, log_probs, reduction="sum", return_details=True, segments=segments
    )
    loss.backward()
    np.testing.assert_allclose(details.num_logprob, K2[f"{kind}.scores"], atol=1e-5)
    np.testing.assert_allclose(details.den_logprob, K2["denominator.scores"], atol=1e-5)
    expected = K2["denominator.gradient"] - K2[f"{kind}.gradient"]
    np.testing.assert_allclose(log_probs.grad, expected, atol=1e-5)


def test_labels_scores_and_final_arcs_are_translated():
    fields = k2_dict([(0, 0, 0, -0.5), (0, 1, 2, 1.5), (0, 2, -1, 0.25), (1, 2, -1, -2.0)])
    before = fields["arcs"].clone()
    for fsa in (fields, SimpleNamespace(as_dict=lambda: fields)):
        fst = cc.Fst.from_k2(fsa)
        assert fst.arcs.tolist() == [(0, 0, 1, 0.5), (0, 1, 3, -1.5)]
        assert (fst.start, fst.finals) == (0, {0: -0.25, 1: 2.0})
    assert torch.equal(fields["arcs"], before)


def test_parallel_final_arcs_add_up():
    arcs = [(0, 1, -1, math.log(0.25)), (0, 1, -1, math.log(0.5)), (0, 1, -1, -math.inf)]
    assert cc.Fst.from_k2(k2_dict(arcs)).finals == {0: pytest.approx(-math.log(0.75))}


def test_an_empty_graph_has_no_path():
    assert cc.Supervision([cc.Fst.from_k2(k2_dict([]))]).min_lengths == [-1]


@pytest.mark.parametrize(
    ("fsa", "error", "message"),
    [
        ("0 1 -1 0\n1", TypeError, "expected a k2.Fsa or its as_dict"),
        ({"arcs": K2["ctc.vector"]}, ValueError, "not an FsaVec"),
        ({"arcs": np.zeros((2, 4))}, ValueError, r"int32, not \(2, 4\) float64"),
        (k2_dict([(0, 1, -2, 0.0)]), ValueError, "a pdf or -1, not -2"),
        (k2_dict([(0, 1, -1, math.nan)]), ValueError, "(?i)nan"),
    ],
)
def test_what_is_not_one_k2_graph_is_refused(fsa, error, message):
    with pytest.raises(error, match=message):
        cc.Fst.from_k2(fsa)
