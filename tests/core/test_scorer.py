import math
import pickle

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from tests.kaldi.samples import DEMO

LN2 = math.log(2)
OPTS = cc.ChainOptions(leaky_hmm_coefficient=0.0, l2_regularize=0.1)


def coin():
    return cc.DenominatorGraph(cc.Fst.from_arcs([(0, 0, 1, LN2), (0, 0, 2, LN2)], {0: 0}))


def chain(*labels, cost=LN2):
    return cc.Fst.from_arcs([(i, i + 1, x, cost) for i, x in enumerate(labels)], {len(labels): 0})


def log_softmax(y):
    return y - np.logaddexp.reduce(y, axis=-1, keepdims=True)


def test_totals_by_hand_with_weights_and_padding():
    y, xent = np.random.default_rng(0).normal(size=(2, 2, 3, 2))
    y[1, 1:] = xent[1, 1:] = np.nan
    scorer = cc.ChainScorer(OPTS, coin())
    sup = cc.Supervision([chain(1, 2, 2), chain(2)], [3, 1], weights=[1, 0.5])
    scorer.add(sup, y, xent, name="a")

    def along_the_transcripts(x):
        return x[0, [0, 1, 2], [0, 1, 1]].sum() + 0.5 * x[1, 0, 1]

    totals = scorer.totals["a"]
    assert (totals.tot_weight, totals.num_sequences, totals.num_failed) == (3.5, 2, 0)
    assert totals.log_prob == pytest.approx(
        along_the_transcripts(log_softmax(np.nan_to_num(y))) / 3.5
    )
    assert totals.tot_l2_term == pytest.approx(
        -0.05 * ((y[0] ** 2).sum() + (y[1, 0] ** 2).sum() / 2)
    )
    assert scorer.totals["a-xent"].tot_like == pytest.approx(along_the_transcripts(xent))


def test_a_failed_sequence_counts_as_in_kaldi():
    scorer = cc.ChainScorer(OPTS, coin())
    with pytest.warns(cc.ChainWarning):
        scorer.add(cc.Supervision([chain(1)]), np.zeros((1, 2, 2)), np.full((1, 2, 2), np.nan))
    assert (scorer.totals["output"].log_prob, scorer.totals["output"].num_failed) == (-10, 1)
    assert scorer.totals["output-xent"].tot_like == 0


def test_a_positive_objective_warns():
    scorer = cc.ChainScorer(OPTS, coin())
    batch = cc.Supervision([chain(1, cost=0)]), np.array([[[5.0, -5.0]]])
    with pytest.warns(cc.ChainWarning, match=r"positive.*normalization.fst.*whole utterances"):
        scorer.add(*batch)


def test_a_mismatched_xent_output_changes_nothing():
    scorer = cc.ChainScorer(OPTS, coin())
    with pytest.raises(ValueError, match=r"xent_output has shape \(1, 1, 3\)"):
        scorer.add(cc.Supervision([chain(1)]), np.zeros((1, 1, 2)), np.zeros((1, 1, 3)))
    assert scorer.totals == {}


def test_workers_add_up_to_kaldis_figures():
    opts = cc.ChainOptions(leaky_hmm_coefficient=0.1)
    workers = [cc.ChainScorer(opts, cc.DenominatorGraph(DEMO / "den.fst")) for _ in range(3)]
    outputs, xent = (
        kaldi.open_table(DEMO / "output.ark"),
        kaldi.open_table(DEMO / "output-xent.ark"),
    )
    for i, eg in enumerate(kaldi.read_egs(DEMO / "egs.ark")):
        workers[i % 3].add(eg.supervisions["output"], outputs[eg.key], xent[eg.key])
    first, second, third = pickle.loads(pickle.dumps(workers))
    summed = sum(worker.totals["output"] for worker in workers)
    first.merge(second)
    first.merge(third.totals)
    assert first.totals["output"] == summed
    assert str(first) == (
        "Overall log-probability for 'output-xent' is -0.837136 per frame, over 382 frames.\n"
        "Overall log-probability for 'output' is -0.134708 per frame, over 382 frames."
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_xent_output_fails_its_sequence_alone(value):
    y, xent = np.random.default_rng(0).normal(size=(2, 2, 3, 2))
    xent[0, 1, 1] = value
    sup = cc.Supervision([chain(1, 2, 2), chain(2, 1, 1)], weights=[2, 1])
    both, alone = cc.ChainScorer(OPTS, coin()), cc.ChainScorer(OPTS, coin())
    with pytest.warns(cc.ChainWarning, match=r"1 of 2 sequences failed: 0 \(NON_FINITE_INPUT\)"):
        result = both.add(sup, y, xent, deriv=True)
    expected = alone.add(sup[1], y[1:], xent[1:], deriv=True)
    np.testing.assert_array_equal(result.deriv, [0 * y[0], expected.deriv[0]])
    assert result.tot_like == pytest.approx(expected.tot_like - 10 * 2 * 3)
    assert result.tot_l2_term == expected.tot_l2_term
    assert both.totals["output-xent"].tot_like == alone.totals["output-xent"].tot_like
    assert [totals.num_failed for totals in both.totals.values()] == [1, 1]
