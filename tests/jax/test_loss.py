from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import chaincore as cc
from chaincore import _core
from chaincore.jax import chain_loss
from tests import graphs, training
from tests.training import DEMO, DEN, OPTS, PDFS, expected_loss, make_case

TRANSFORMS = [pytest.param(jax.jit, id="jit"), pytest.param(lambda f: f, id="eager")]


def losses_and_gradients(sup, y, xent, *, opts=OPTS, den=DEN, **options):
    losses, pull_back = jax.vjp(partial(chain_loss, opts, den, sup, **options), y, xent)
    return losses, *pull_back(jnp.ones_like(losses))


def assert_all_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("apply_deriv_weights", "boost"), [(True, 0), (False, 0.5)])
def test_losses_and_gradients_equal_the_reference(transform, apply_deriv_weights, boost):
    case, opts = make_case(frames=300), replace(OPTS, boost=boost)
    case.y[0, 2, 3] = -35
    step = partial(losses_and_gradients, opts=opts, apply_deriv_weights=apply_deriv_weights)
    actual = transform(step)(case.sup, case.y, case.xent)
    assert_all_close(actual, expected_loss(case, opts, apply_deriv_weights))


@pytest.mark.parametrize("kind", training.EG_KINDS)
def test_loss_and_gradients_equal_kaldis(kind):
    case, (expected, *gradients) = training.kaldi_case(kind)
    step = jax.jit(partial(losses_and_gradients, den=cc.DenominatorGraph(DEMO / "den.fst")))
    losses, *actual = step(case.sup, case.y, case.xent)
    assert losses.sum() == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(actual, gradients, atol=1e-4)


def test_failures_and_padding_have_no_gradient():
    case, expected = training.case_with_failures()
    assert_all_close(jax.jit(losses_and_gradients)(case.sup, case.y, case.xent), expected)
    with pytest.warns(cc.ChainWarning, match="2 of 3 sequences failed"):
        assert_all_close(losses_and_gradients(case.sup, case.y, case.xent), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sequence_whose_xent_output_is_not_finite_fails_alone(value):
    case, expected = training.case_with_bad_xent(value)
    assert_all_close(jax.jit(losses_and_gradients)(case.sup, case.y, case.xent), expected)
    with pytest.warns(cc.ChainWarning, match=r"1 of 3 sequences failed: 0 \(NON_FINITE_INPUT"):
        assert_all_close(losses_and_gradients(case.sup, case.y, case.xent), expected)


def test_a_hundred_batches_need_few_traces():
    traces, sizes = [], set()

    @jax.jit
    def step(sup, y):
        traces.append(sup)
        return jax.value_and_grad(lambda y: chain_loss(OPTS, DEN, sup, y).sum())(y)

    for seed in range(100):
        case = make_case(seed, lengths=(500, 400 + seed), frames=500, most_labels=5 + 5 * seed)
        sizes.add(sum(fst.num_arcs for fst in case.sup.fsts))
        result = cc.compute_chain_objf_and_deriv(OPTS, DEN, case.sup, case.y)
        loss, _ = step(case.sup, case.y)
        assert loss == pytest.approx(-result.tot_like - result.tot_l2_term, rel=1e-6)
    assert len(sizes) > 70
    assert len(traces) == 2


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_is_computed_in_float32_and_scaled_before_the_cast(dtype):
    case, scales = make_case(), jnp.array([2.0**10, 0.25, -3])
    gradient = jax.grad(lambda y: scales @ chain_loss(OPTS, DEN, case.sup, y))
    half = jnp.asarray(case.y, dtype)
    np.testing.assert_array_equal(gradient(half), gradient(half.astype(np.float32)).astype(dtype))
    case.y = np.asarray(half, np.float32)
    expected = scales[:, None, None] * expected_loss(case)[1]
    np.testing.assert_allclose(gradient(case.y), expected, rtol=1e-4, atol=1e-3)


def test_lengths_may_be_traced_or_absent():
    case = make_case(lengths=(12, 12, 12))
    bare = case.sup.with_lengths(None)
    step = jax.jit(lambda sup, n: chain_loss(OPTS, DEN, sup.with_lengths(n), case.y, case.xent))
    assert_all_close([step(bare, None)], expected_loss(case)[:1])
    case.sup = bare.with_lengths([5, 12, 8])
    assert_all_close([step(bare, jnp.array([5, 12, 8]))], expected_loss(case)[:1])


def test_microbatches_can_be_mapped_over():
    case = make_case(lengths=(9, 4, 12, 7))
    halves = jax.tree.map(lambda x: x.reshape(2, 2, *x.shape[1:]), (case.sup, case.y, case.xent))
    results = jax.vmap(losses_and_gradients)(*halves)
    assert_all_close(map(jnp.concatenate, results), expected_loss(case))


def test_graph_and_options_may_be_arguments_and_outputs_in_kaldis_order():
    case = make_case()
    rows = [output.swapaxes(0, 1).reshape(-1, PDFS) for output in (case.y, case.xent)]
    assert_all_close([jax.jit(chain_loss)(OPTS, DEN, case.sup, *rows)], expected_loss(case)[:1])


def test_no_derivative_is_computed_without_grad(monkeypatch):
    derivs, compute, case = [], _core.compute_chain_objf_and_deriv, make_case()
    monkeypatch.setattr(
        _core, "compute_chain_objf_and_deriv", lambda *a: derivs.append(a[4]) or compute(*a)
    )
    jax.jit(chain_loss)(OPTS, DEN, case.sup, case.y).block_until_ready()
    assert derivs == [None]


def test_an_empty_batch_has_no_losses():
    assert chain_loss(OPTS, DEN, graphs.to_sup([]), jnp.zeros((0, 5, PDFS))).shape == (0,)


Y = np.zeros((3, 12, PDFS), np.float32)
SUP = make_case().sup


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((Y, SUP), TypeError, "sup must be a Supervision, not ndarray"),
        ((SUP, Y.astype(np.int32)), TypeError, "must hold floats, not int32"),
        ((SUP, Y[:2]), ValueError, "has 3 sequences, but nnet_output has 2"),
        ((SUP, Y[:, :10]), ValueError, "is 12, but nnet_output has 10 frames"),
        ((SUP, np.broadcast_to(Y[:, :1], (3, 2**31, PDFS))), ValueError, "2147483648 frames"),
        ((SUP, Y, Y[:, :1]), ValueError, "xent_output has the shape"),
        ((SUP.with_lengths(None), Y), ValueError, r"is 12, but deriv_weights\[0\] has 9"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        chain_loss(OPTS, DEN, *arguments)


def test_an_error_in_a_compiled_step_keeps_its_message():
    with pytest.raises(jax.errors.JaxRuntimeError, match="nnet_output has 10 frames"):
        jax.jit(chain_loss)(OPTS, DEN, SUP, Y[:, :10]).block_until_ready()


def test_without_the_clamp_an_offset_changes_nothing():
    case, opts = make_case(), cc.ChainOptions(clamp_outputs=False)
    y = np.round(case.y * 64) / 64
    run = jax.jit(partial(losses_and_gradients, case.sup, opts=opts))
    assert_all_close(run(y - 100, None)[:2], run(y, None)[:2])
