"""On several devices, the loss and the gradient of shared weights equal the float64 reference."""

from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from chaincore import _core
from chaincore.jax import chain_loss, ctc_loss
from tests.ctc import arguments_of, random_case
from tests.training import DEN, OPTS, PDFS, expected_loss, make_case

if hasattr(jax, "shard_map"):
    shard_map = jax.shard_map
else:
    from jax.experimental.shard_map import shard_map

has_explicit_axes = pytest.mark.skipif(
    not hasattr(jax, "set_mesh"), reason="this JAX has no explicit axes"
)

DEVICES = np.array(jax.devices("cpu")).reshape(2, 2)
CASE = make_case(lengths=(9, 4, 12, 7, 5, 12, 3, 8))
BATCH = CASE.sup, CASE.y, CASE.xent
LOSSES, *GRADIENTS = expected_loss(CASE)
BIASES = np.zeros((2, PDFS), np.float32)


def total_loss(biases, sup, y, xent):
    return chain_loss(OPTS, DEN, sup, y + biases[0], xent + biases[1]).sum()


def assert_as_on_one_device(loss, gradient):
    np.testing.assert_allclose(loss, LOSSES.sum(), rtol=1e-5)
    np.testing.assert_allclose(gradient, np.sum(GRADIENTS, axis=(1, 2)), rtol=1e-5, atol=1e-5)


def mesh_of(*kinds):
    return Mesh(DEVICES, ("a", "b"), axis_types=tuple(jax.sharding.AxisType[k] for k in kinds))


def summed_over(axes):
    return lambda *arguments: jax.lax.psum(total_loss(*arguments), axes)


def specs_for(axes):
    return {"in_specs": (P(), P(axes), P(axes), P(axes)), "out_specs": P()}


@pytest.mark.parametrize(
    "mesh", [Mesh(DEVICES[0], "a"), Mesh(DEVICES, ("a", "b"))], ids=["2", "2x2"]
)
def test_shard_map(mesh):
    loss = shard_map(summed_over(mesh.axis_names), mesh=mesh, **specs_for(mesh.axis_names))
    assert_as_on_one_device(*jax.jit(jax.value_and_grad(loss))(BIASES, *BATCH))


@pytest.mark.skipif(not hasattr(jax, "shard_map"), reason="this JAX cannot prove the results equal")
@pytest.mark.parametrize("is_outside", [True, False], ids=["grad outside", "grad inside"])
def test_shard_map_over_one_axis_of_two(is_outside):
    shard = partial(shard_map, mesh=Mesh(DEVICES, ("a", "b")), **specs_for("a"))
    loss = summed_over("a")
    step = jax.value_and_grad(shard(loss)) if is_outside else shard(jax.value_and_grad(loss))
    assert_as_on_one_device(*jax.jit(step)(BIASES, *BATCH))


def test_shard_map_without_its_checks():
    check = "check_vma" if hasattr(jax, "shard_map") else "check_rep"
    mesh = Mesh(DEVICES, ("a", "b"))
    loss = shard_map(summed_over("a"), mesh=mesh, **specs_for("a"), **{check: False})
    assert_as_on_one_device(*jax.jit(jax.value_and_grad(loss))(BIASES, *BATCH))


@pytest.mark.release
def test_shard_map_without_jit():
    losses = partial(chain_loss, OPTS, DEN, apply_deriv_weights=False)
    sharded = shard_map(losses, mesh=Mesh(DEVICES[0], "a"), in_specs=P("a"), out_specs=P("a"))
    gradient = jax.grad(lambda y: sharded(CASE.sup, y).sum())(CASE.y)
    expected = expected_loss(CASE, apply_deriv_weights=False)[1]
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("varying", ["sup", "y", "xent"])
def test_shard_map_where_one_argument_alone_differs_between_devices(varying):
    cases = [make_case(seed) for seed in (0, 1)]
    for name in {"sup", "y", "xent"} - {varying}:
        setattr(cases[1], name, getattr(cases[0], name))
    if varying != "sup":
        cases[1].numerators = cases[0].numerators
    both = jax.tree.map(lambda *x: np.concatenate(x), *(getattr(c, varying) for c in cases))

    def loss(biases, own):
        batch = {"sup": cases[0].sup, "y": cases[0].y, "xent": cases[0].xent, varying: own}
        return jax.lax.psum(total_loss(biases, **batch), "a")

    sharded = shard_map(loss, mesh=Mesh(DEVICES[0], "a"), in_specs=(P(), P("a")), out_specs=P())
    value, gradient = jax.jit(jax.value_and_grad(sharded))(BIASES, both)
    losses, *gradients = map(np.add, *map(expected_loss, cases))
    np.testing.assert_allclose(value, losses.sum(), rtol=1e-5)
    np.testing.assert_allclose(gradient, np.sum(gradients, axis=(1, 2)), rtol=1e-5, atol=1e-5)


@pytest.mark.skipif(jax.__version_info__ < (0, 10), reason="this JAX allows no callback there")
@pytest.mark.parametrize("other", ["Auto", "Explicit"])
def test_shard_map_that_leaves_an_axis_to_the_compiler(other):
    mesh = mesh_of(other, other)
    loss = shard_map(summed_over("a"), mesh=mesh, axis_names={"a"}, **specs_for("a"))
    with jax.set_mesh(mesh):
        batch = jax.device_put(BATCH, P("a"))
        assert_as_on_one_device(*jax.jit(jax.value_and_grad(loss))(BIASES, *batch))


def test_pmap():
    def step(*arguments):
        return jax.lax.psum(jax.value_and_grad(total_loss)(*arguments), "a")

    shards = jax.tree.map(lambda x: x.reshape(4, 2, *x.shape[1:]), BATCH)
    results = jax.pmap(step, "a", in_axes=(None, 0, 0, 0))(BIASES, *shards)
    for on_device in zip(*map(np.asarray, results), strict=True):
        assert_as_on_one_device(*on_device)


@pytest.mark.parametrize("transform", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_automatic_sharding(transform):
    batch = jax.device_put(BATCH, NamedSharding(Mesh(DEVICES, ("a", "b")), P(("a", "b"))))
    assert_as_on_one_device(*transform(jax.value_and_grad(total_loss))(BIASES, *batch))


@has_explicit_axes
@pytest.mark.parametrize(
    ("transform", "of_sup", "of_outputs"),
    [
        pytest.param(jax.jit, P("a"), P("a"), id="one axis"),
        pytest.param(jax.jit, P(("a", "b")), P(("a", "b")), id="two axes"),
        pytest.param(jax.jit, None, P("a", "b"), id="the frames too"),
        pytest.param(jax.jit, P("a"), P(), id="the supervision alone"),
        pytest.param(lambda f: f, P("a"), P("a", "b"), id="eager"),
    ],
)
def test_explicit_sharding(transform, of_sup, of_outputs):
    with jax.set_mesh(mesh_of("Explicit", "Explicit")):
        sup = CASE.sup if of_sup is None else jax.device_put(CASE.sup, of_sup)
        outputs = jax.device_put(BATCH[1:], of_outputs)
        assert_as_on_one_device(*transform(jax.value_and_grad(total_loss))(BIASES, sup, *outputs))


@has_explicit_axes
def test_explicit_sharding_needs_no_current_mesh_and_reaches_the_losses():
    batch = jax.device_put(BATCH, NamedSharding(mesh_of("Explicit", "Explicit"), P("a")))
    assert_as_on_one_device(*jax.jit(jax.value_and_grad(total_loss))(BIASES, *batch))
    assert jax.jit(chain_loss)(OPTS, DEN, *batch).block_until_ready().sharding.spec == P("a")


@has_explicit_axes
def test_with_explicit_sharding_each_device_scores_its_own_sequences(monkeypatch):
    sizes, compute = [], _core.compute_chain_objf_and_deriv
    monkeypatch.setattr(
        _core, "compute_chain_objf_and_deriv", lambda *a: sizes.append(len(a[3])) or compute(*a)
    )
    with jax.set_mesh(mesh_of("Explicit", "Explicit")):
        jax.jit(total_loss)(BIASES, *jax.device_put(BATCH, P(("a", "b")))).block_until_ready()
    assert sizes == [2] * 4


@has_explicit_axes
@pytest.mark.parametrize("kind", ["shard_map", "Auto", "Explicit"])
def test_ctc(kind):
    case = random_case(0, frames=9, tokens=30)
    batch, bias = arguments_of(case), np.zeros(30, np.float32)

    def total(bias, logits, *others):
        return jax.numpy.nan_to_num(
            ctc_loss(logits + bias, *others, blank_id=case.blank), posinf=0
        ).sum()

    expected = jax.jit(jax.value_and_grad(total))(bias, *batch)
    mesh = mesh_of(kind, kind) if kind == "Explicit" else Mesh(DEVICES, ("a", "b"))
    specs = {"in_specs": (P(), *[P("a")] * 4), "out_specs": P()}
    summed = shard_map(lambda *arguments: jax.lax.psum(total(*arguments), "a"), mesh=mesh, **specs)
    step = jax.jit(jax.value_and_grad(summed if kind == "shard_map" else total))
    results = step(bias, *jax.device_put(batch, NamedSharding(mesh, P("a"))))
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5)
