"""Keeps the loss right on several devices.

JAX tracks how each array is sharded, and over which axes of a `shard_map` it varies. A callback's
results have neither property, so JAX would take each device's gradient for a copy of the others'.
Adding zeros that have the properties restores them. Without a mesh, nothing is added.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from chaincore.jax._shutdown import finish_steps_at_exit


def spread_like(values: Any, model: Array) -> Array:
    """Shards `values` as `model` is. Its shape is that of `model`, or of its first axes."""
    if _mesh_of(model) is None:
        return jnp.asarray(values)
    return jnp.add(_zeros_like(model, values.ndim), values)


def spread_like_batch(outputs: Any, *others: Any) -> Any:
    """Makes each (batch, frames, pdfs) output vary over every mesh axis that any argument does.

    An output that the devices share then gets the sum of their gradients.
    """
    if _mesh_of((outputs, others)) is None:
        return outputs
    zeros = _zeros_by_sequence((outputs, others))[:, None, None]
    # JAX 0.8 gives a gradient the output's original sharding only after an explicit `reshard`.
    return jax.tree.map(lambda x: _reshard(x, jax.typeof(x + zeros).sharding) + zeros, outputs)


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def call_back(function: Callable[..., Any], shapes: Callable[..., Any], *batch: Any) -> Any:
    """`function(*batch)` on the host, with results of `shapes(*batch)`, all batch first.

    Where the sharding is known, each device calls back with its own sequences.
    """
    if not is_traced(batch):  # called directly, errors keep their types
        return function(*batch)
    finish_steps_at_exit()

    def call(*arguments: Any) -> Any:
        return jax.pure_callback(function, shapes(*arguments), *arguments, vmap_method="sequential")

    mesh = _mesh_of(batch)
    if mesh is None or not hasattr(jax.sharding, "reshard"):
        return call(*batch)
    free_axes = {*mesh.axis_names} - {*mesh.manual_axes}
    if not free_axes or not (mesh.manual_axes or mesh.explicit_axes):
        return call(*batch)
    # Inside a caller's shard_map too, JAX allows a callback only once every axis is manual.
    sharding = jax.typeof(_zeros_by_sequence(batch)).sharding
    specs = {"in_specs": sharding.spec, "out_specs": sharding.spec}
    on_each = jax.shard_map(call, mesh=mesh, axis_names=free_axes, check_vma=False, **specs)
    return on_each(*_reshard(batch, sharding))


def _reshard(tree: Any, sharding: Any) -> Any:
    if not hasattr(jax.sharding, "reshard") or not sharding.mesh.explicit_axes:
        return tree
    return jax.sharding.reshard(tree, sharding)  # type: ignore[no-untyped-call]


def _mesh_of(tree: Any) -> Any:
    """Returns the arrays' mesh, or None if they have none or this JAX's types do not record it."""
    if not hasattr(jax, "typeof"):
        return None
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(tree))
    return next((mesh for mesh in meshes if not mesh.empty), None)


def _zeros_like(model: Array, ndim: int) -> Array:
    # Computed from the array, since JAX 0.6's `zeros_like` forgets where it varies.
    return jnp.logical_and(model, False).sum(tuple(range(ndim, model.ndim)), jnp.float32)


def _zeros_by_sequence(batch: Any) -> Array:
    return reduce(jnp.add, (_zeros_like(leaf, 1) for leaf in jax.tree.leaves(batch)))
