"""CTC with optax's arguments. The core runs on the host, called back from the compiled program."""

import operator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from chaincore._objective import Batch, TokenPosteriors, TokenTargets, backend_for
from chaincore.jax._sharding import call_back, spread_like, spread_like_batch


def ctc_loss(
    logits: ArrayLike,
    logit_paddings: ArrayLike,
    labels: ArrayLike,
    label_paddings: ArrayLike,
    *,
    blank_id: int = 0,
) -> Array:
    """Computes the CTC loss of each sequence. It takes the place of `optax.ctc_loss`.

    It works under `jit`, `grad` and `vmap`. The log-softmax runs where the logits are, and the
    recursion on the host's CPU, which is sent only the columns that a sequence uses.

    Args:
        logits: (batch, frames, tokens) of any float type. -inf is a probability of 0.
        logit_paddings: (batch, frames): 1 for a frame to skip, which may hold anything, and else 0.
        labels: (batch, longest) token ids. Padding may hold anything.
        label_paddings: (batch, longest): 1 for padding, and else 0.
        blank_id: The blank's column.

    Returns:
        (batch,) float32 losses, or float64 for float64 logits. Labels that do not fit their frames
        have a loss of inf, where optax has a large number, and a gradient of 0.

    Raises:
        ValueError: A label is the blank or has no column, or the shapes do not fit each other.
            Under `jit`, a bad label comes as JAX's own runtime error.
        TypeError: `logits` does not hold floats, or `labels` does not hold numbers.
    """
    x, ids = jnp.asarray(logits), jnp.asarray(labels)
    is_frame, is_label = jnp.asarray(logit_paddings) == 0, jnp.asarray(label_paddings) == 0
    if jnp.issubdtype(ids.dtype, jnp.floating):  # optax takes these too; a fraction has no column
        ids = jnp.where(ids % 1 == 0, ids, -1).astype(jnp.int32)
    blank = operator.index(blank_id)
    _check(x, is_frame, ids, is_label, blank)
    y = spread_like_batch(_log_probs(x, is_frame, ids, blank), is_frame, ids, is_label)
    losses = _loss(blank, x.shape[2], y, is_frame, ids, is_label)
    return losses.astype(jnp.promote_types(x.dtype, jnp.float32))


@partial(jax.jit, static_argnums=3)
def _log_probs(logits: Array, is_frame: Array, ids: Array, blank: int) -> Array:
    """The float32 log-softmax, in the columns that the host is sent."""
    wide = logits.astype(jnp.promote_types(logits.dtype, jnp.float32))
    x = y = jnp.where(is_frame[:, :, None], wide, 0)
    if _sends_used_columns(ids, x.shape[2]):
        used = jnp.pad(ids.astype(jnp.int32), ((0, 0), (1, 0)), constant_values=blank)
        y = jnp.take_along_axis(x, used.clip(0, x.shape[2] - 1)[:, None, :], axis=2)
    largest = jax.lax.stop_gradient(x.max(2, keepdims=True))
    return (y - largest - jnp.log(jnp.exp(x - largest).sum(2, keepdims=True))).astype(jnp.float32)


def _check(x: Array, is_frame: Array, ids: Array, is_label: Array, blank: int) -> None:
    if not jnp.issubdtype(x.dtype, jnp.floating):
        raise TypeError(f"logits must hold floats, not {x.dtype}")
    if ids.size and not jnp.issubdtype(ids.dtype, jnp.integer):
        raise TypeError(f"labels must hold integers, not {ids.dtype}")
    if x.ndim != 3:
        raise ValueError(f"logits must be (batch, frames, tokens), but its shape is {x.shape}")
    if ids.ndim != 2 or len(ids) != len(x):
        raise ValueError(f"labels must be ({len(x)}, longest), but its shape is {ids.shape}")
    for name, mask, shape in (("logit", is_frame, x.shape[:2]), ("label", is_label, ids.shape)):
        if mask.shape != shape:
            raise ValueError(f"{name}_paddings must have the shape {shape}, not {mask.shape}")
    if not 0 <= blank < x.shape[2]:
        raise ValueError(f"blank_id is {blank}, but logits has the columns 0 to {x.shape[2] - 1}")


def _sends_used_columns(ids: Any, columns: int) -> bool:
    """If so, the host's column 0 is the blank's, and its column i + 1 is label i's."""
    return bool(ids.shape[1] + 1 < columns)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _loss(
    blank: int, columns: int, y: Array, is_frame: Array, ids: Array, is_label: Array
) -> Array:
    return _score(blank, columns, False, y, is_frame, ids, is_label)[0]


@_loss.defjvp
def _loss_and_slope(blank: int, columns: int, batch: Any, tangents: Any) -> tuple[Array, Array]:
    losses, gradient = _score(blank, columns, True, *batch)
    return losses, (spread_like(gradient, batch[0]) * tangents[0]).sum((1, 2))


def _score(blank: int, columns: int, wants_gradient: bool, *batch: Array) -> tuple[Array, Any]:
    def shapes(y: Array, *_: Array) -> tuple[Any, Any]:
        shaped = partial(jax.ShapeDtypeStruct, dtype=np.float32)
        return shaped(y.shape[:1]), shaped(y.shape) if wants_gradient else None

    on_host = partial(_score_on_host, blank, columns, wants_gradient)
    losses, gradient = call_back(on_host, shapes, *batch)
    return spread_like(losses, batch[0]), gradient


def _score_on_host(blank: int, columns: int, wants_gradient: bool, *batch: Any) -> tuple[Any, Any]:
    y, is_frame, ids, is_label = map(np.asarray, batch)
    # The core wants padding at the end, but optax's frames may be skipped anywhere.
    frame_order, label_order = (
        np.argsort(~mask, 1, kind="stable") for mask in (is_frame, is_label)
    )
    has_gaps = (is_frame[:, 1:] > is_frame[:, :-1]).any()
    rows = np.arange(len(y))[:, None]
    outputs = Batch(y[rows, frame_order] if has_gaps else y, None)

    counts, lengths = is_label.sum(1, dtype=np.int64), is_frame.sum(1, dtype=np.int64)
    targets = TokenTargets(ids[rows, label_order].astype(np.int64), None, counts, lengths, blank)
    if _sends_used_columns(ids, columns):
        targets.check(y.shape[1], columns)
        places = label_order[rows, _first_places(targets.pdfs)]
        targets = targets._replace(pdfs=places.astype(np.int64) + 1, blank=0)

    gradient, _ = outputs.new_deriv(wants_gradient)
    kept = _new_posteriors(y.shape, targets) if wants_gradient else TokenPosteriors()
    with backend_for("cpu", None, None) as backend:
        each = backend.score_tokens(targets, None, outputs.values, kept)
        if gradient is not None:
            backend.write_token_gradient(kept, np.ones(len(y), np.float32), gradient)
            if has_gaps:
                gradient[rows, frame_order] = gradient.copy()
    return (0 - each.num_logprob).astype(np.float32), gradient


def _first_places(ids: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each id first stands in its row, so that equal tokens share a column."""
    places = np.empty(ids.shape, np.intp)
    for b, row in enumerate(ids):
        _, firsts, inverse = np.unique(row, return_index=True, return_inverse=True)
        places[b] = firsts[inverse]
    return places


def _new_posteriors(shape: tuple[int, ...], targets: TokenTargets) -> TokenPosteriors:
    batch, frames, slots = *shape[:2], min(shape[2], targets.most_pdfs)
    values = np.empty((batch, frames, slots), np.float32)
    return TokenPosteriors(np.empty((batch, slots), np.int32), values, np.empty(batch, np.int32))
