"""The training loss. The core runs on the host, called back from the compiled program."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from chaincore._checks import check_type
from chaincore._objective import (
    FAILED_LOGPROB_PER_FRAME,
    Batch,
    ChainOptions,
    DenominatorGraph,
    Status,
    Supervision,
    backend_for,
    by_sequence,
    check_batch_size,
    check_xent_shape,
    describe_failures,
    warn,
)
from chaincore.jax._pytree import PaddedSupervision
from chaincore.jax._sharding import call_back, is_traced, spread_like, spread_like_batch

# The core's deriv and xent_deriv, and (batch,) whether xent_output made the sequence fail.
Derivs = tuple[Array | None, Array | None, Array]


def chain_loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: Supervision,
    nnet_output: ArrayLike,
    xent_output: ArrayLike | None = None,
    *,
    apply_deriv_weights: bool = True,
) -> Array:
    """Computes the LF-MMI loss of each sequence. It works under `jit`, `grad` and `vmap`.

    A loss is minus the sum of the chain objective, its penalties, and `xent_regularize` times the
    cross-entropy objective. A sequence that fails gets 10 a frame, and a gradient of 0. The
    objective runs on the host's CPU, wherever the outputs are.

    Args:
        opts: The objective's settings.
        den: The denominator graph.
        sup: The batch's numerators. It is a pytree, so pass it to a jitted function as an argument.
        nnet_output: (batch, frames, pdfs) of any float type, or (frames * batch, pdfs) in Kaldi's
            row order.
        xent_output: The log-softmax of the cross-entropy branch, shaped as `nnet_output`.
        apply_deriv_weights: Whether the supervision's `deriv_weights` scale both gradients.

    Returns:
        (batch,) float32 losses, each summed over its sequence's frames and multiplied by its
        weight.

    Raises:
        ValueError: The outputs do not fit each other, the supervision or the denominator. Under
            `jit`, what only the host can check comes as JAX's own runtime error.
        TypeError: An argument is of another class, or an output does not hold floats.

    Warns:
        ChainWarning: Some sequences failed. There is no warning under `jit`.
    """
    check_type("opts", opts, ChainOptions)
    check_type("den", den, DenominatorGraph)
    padded = _as_padded(sup)
    y = _as_batch("nnet_output", nnet_output, padded)
    check_batch_size(padded, len(y))
    z = None if xent_output is None else _as_batch("xent_output", xent_output, padded)
    if z is not None:
        check_xent_shape(z.shape, y.shape)
    y, z = spread_like_batch((y, z), padded.starts, padded.lengths)
    deriv_weights = _deriv_weights(padded, y.shape[1]) if apply_deriv_weights else None
    return _loss(opts, den, padded, deriv_weights, y, z)


def _deriv_weights(sup: PaddedSupervision, frames: int) -> Array:
    given = sup.deriv_weights[:, :frames]
    return jnp.pad(given, ((0, 0), (0, frames - given.shape[1])), constant_values=1)


def _as_padded(sup: Supervision | PaddedSupervision) -> PaddedSupervision:
    if isinstance(sup, PaddedSupervision):
        return sup
    check_type("sup", sup, Supervision)
    return PaddedSupervision.pad(sup)


def _as_batch(name: str, output: ArrayLike, sup: PaddedSupervision) -> Array:
    array = output if isinstance(output, np.ndarray) else jnp.asarray(output)
    if not jnp.issubdtype(array.dtype, jnp.floating):
        raise TypeError(f"{name} must hold floats, not {array.dtype}")
    return jnp.asarray(by_sequence(name, array, sup), jnp.float32)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _loss(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: PaddedSupervision,
    deriv_weights: Array | None,
    y: Array,
    z: Array | None,
) -> Array:
    return _score(opts, den, sup, y, z, wants_deriv=False)[0]


def _forward(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: PaddedSupervision,
    deriv_weights: Array | None,
    y: Array,
    z: Array | None,
) -> tuple[Array, tuple[Array | None, Derivs]]:
    losses, derivs = _score(opts, den, sup, y, z, wants_deriv=True)
    return losses, (deriv_weights, derivs)


def _backward(
    opts: ChainOptions, _: DenominatorGraph, saved: tuple[Array | None, Any], grad: Array
) -> tuple[Array | None, ...]:
    deriv_weights, (deriv, xent_deriv, xent_failed) = saved
    scale = jnp.where(xent_failed, 0, -grad)[:, None, None]
    if deriv_weights is not None:
        scale *= deriv_weights[:, :, None]
    xent_grad = None if xent_deriv is None else opts.xent_regularize * scale * xent_deriv
    return None, None, scale * deriv, xent_grad


_loss.defvjp(_forward, _backward)


def _score(
    opts: ChainOptions,
    den: DenominatorGraph,
    sup: PaddedSupervision,
    y: Array,
    z: Array | None,
    wants_deriv: bool,
) -> tuple[Array, Derivs]:
    wanted = wants_deriv, z is not None
    on_host = partial(_score_on_host, opts, den, wanted)
    results = call_back(on_host, partial(_result_shapes, wanted), sup, y)
    objective, status, deriv, xent_deriv = results
    objective = spread_like(objective, y)
    deriv = None if deriv is None else spread_like(deriv, y)
    xent_failed = jnp.zeros_like(objective, bool)
    if z is not None:
        xent_deriv = spread_like(xent_deriv, z)
        # Where a posterior is 0, as in padding, the output may hold anything.
        xent = jnp.sum(jnp.where(xent_deriv == 0, 0, z) * xent_deriv, axis=(1, 2))
        xent_failed = ~jnp.isfinite(xent)
        frames = y.shape[1] if sup.lengths is None else sup.lengths
        failure = FAILED_LOGPROB_PER_FRAME * sup.weights * jnp.asarray(frames, jnp.float32)
        objective += opts.xent_regularize * xent
        objective = jnp.where(xent_failed, spread_like(failure, y), objective)
    if not is_traced((sup, y, z)):
        warn(describe_failures(np.where(xent_failed, Status.NON_FINITE_INPUT, status)))
    return -objective, (deriv, xent_deriv, xent_failed)


def _result_shapes(wanted: tuple[bool, bool], _: PaddedSupervision, y: Array) -> tuple[Any, ...]:
    shaped = partial(jax.ShapeDtypeStruct, dtype=np.float32)
    derivs = (shaped(y.shape) if is_wanted else None for is_wanted in wanted)
    return shaped(y.shape[:1]), shaped(y.shape[:1], dtype=np.int32), *derivs


def _score_on_host(
    opts: ChainOptions,
    den: DenominatorGraph,
    wanted: tuple[bool, bool],
    sup: PaddedSupervision,
    y: Array,
) -> tuple[Any, ...]:
    batch, arrays = Batch(y, None), sup.unpad(y.shape[1])
    (deriv, _), (xent_deriv, _) = map(batch.new_deriv, wanted)
    with backend_for("cpu", None, None) as backend:
        sequences = backend.chain_objective(opts, den, arrays, batch.values, deriv, xent_deriv)
    return sequences.objective.astype(np.float32), sequences.status, deriv, xent_deriv
