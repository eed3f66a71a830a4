"""`ctc_loss` against optax's own in float64."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from chaincore.jax import ctc_loss
from tests.ctc import arguments_of, librispeech_case, random_case

optax = pytest.importorskip("optax")


@partial(jax.jit, static_argnums=(0, 1))
def step(loss, blank, logits, *others):
    losses, pull_back = jax.vjp(lambda x: loss(x, *others, blank_id=blank), logits)
    return losses, *pull_back(jnp.linspace(1, 0.5, len(losses), dtype=losses.dtype))


def assert_equals_optax(logits, logit_paddings, labels, label_paddings, blank=0):
    unread = np.where(logit_paddings[:, :, None], np.nan, logits)
    losses, gradient = step(ctc_loss, blank, unread, logit_paddings, labels, label_paddings)
    with jax.enable_x64():
        wide = logits.astype("f8"), logit_paddings, labels.clip(0), label_paddings
        expected, expected_gradient = map(np.array, step(optax.ctc_loss, blank, *wide))
    is_possible = expected < 5e4  # optax's stand-in for log 0 is -1e5
    np.testing.assert_allclose(losses, np.where(is_possible, expected, np.inf), 1e-6, 1e-5)
    np.testing.assert_allclose(gradient, expected_gradient * is_possible[:, None, None], atol=1e-4)


@pytest.mark.parametrize("tokens", [3, 60])  # all the columns go to the host, or only those in use
def test_random_batches_with_frames_skipped_anywhere(tokens):
    for seed in range(10):
        case = random_case(seed, frames=20, tokens=tokens)
        ids = np.pad(case.ids, ((0, 0), (0, 20 - case.ids.shape[1])))
        case = case._replace(ids=np.where(ids == 1, case.blank, ids), blank=1)
        arguments = arguments_of(case)
        if seed % 2:
            arguments[1] = np.random.default_rng(seed).permuted(arguments[1], axis=1)
        assert_equals_optax(*arguments, blank=1)


@pytest.mark.parametrize("utterances", [4, pytest.param(50, marks=pytest.mark.release)])
def test_real_speech(utterances):
    assert_equals_optax(*arguments_of(librispeech_case(utterances)))


CASE = random_case(0, frames=9, tokens=30)
LOGITS, *OTHERS = arguments_of(CASE)


def finite_losses(logits):
    return jnp.nan_to_num(ctc_loss(logits, *OTHERS, blank_id=CASE.blank), posinf=0)


def test_eager_vmap_and_forward_mode_agree():
    stacked = np.stack([LOGITS, LOGITS[::-1]])
    value_and_grad = jax.value_and_grad(lambda x: finite_losses(x).sum())
    losses, gradients = jax.jit(jax.vmap(value_and_grad))(stacked)
    loss, gradient = value_and_grad(jnp.asarray(stacked[1]))
    np.testing.assert_allclose(losses[1], loss, rtol=1e-6)
    np.testing.assert_allclose(gradients[1], gradient, atol=1e-6)
    _, slopes = jax.jvp(jax.jit(finite_losses), (stacked[1],), (LOGITS,))
    np.testing.assert_allclose(slopes, (gradient * LOGITS).sum((1, 2)), rtol=1e-4, atol=1e-4)


def test_half_precision_and_minus_infinity():
    logits = jnp.asarray(LOGITS, jnp.bfloat16)
    unused = min({*range(30)} - {*CASE.ids.flat, CASE.blank})
    losses, gradient = step(ctc_loss, CASE.blank, logits.at[:, :, unused].set(-np.inf), *OTHERS)
    wide = logits.astype("f4").at[:, :, unused].set(-1e4)
    expected, expected_gradient = step(ctc_loss, CASE.blank, wide, *OTHERS)
    np.testing.assert_allclose(losses, expected, rtol=1e-6)
    np.testing.assert_allclose(gradient.astype("f4"), expected_gradient, atol=1e-2)
    assert (losses.dtype, gradient.dtype) == (jnp.float32, jnp.bfloat16)


@pytest.mark.parametrize("tokens", [3, 60])
@pytest.mark.parametrize(("label", "problem"), [(0, "the blank"), (60, "out of range")])
def test_a_bad_label_is_named(tokens, label, problem):
    arguments = np.zeros((1, 4, tokens)), np.zeros((1, 4)), [[1, label]], np.zeros((1, 2))
    with pytest.raises(ValueError, match=f"target 1 of sequence 0 is {label}, which is {problem}"):
        ctc_loss(*arguments)


def test_labels_may_be_floats_as_in_optax():
    paddings, labels, label_paddings = OTHERS
    loss = partial(ctc_loss, LOGITS, paddings, label_paddings=label_paddings, blank_id=CASE.blank)
    np.testing.assert_array_equal(loss(labels.astype(np.float32)), loss(labels))
    with pytest.raises(ValueError, match="column"):
        loss(labels + np.float32(0.5))


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match=r"logit_paddings must have the shape \(8, 5\)"):
        ctc_loss(LOGITS[:, :5], *OTHERS)
