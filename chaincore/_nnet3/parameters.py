"""A stored model's parameters, taken out and put back."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from chaincore._arrays import as_float32
from chaincore._nnet3.components import KINDS
from chaincore._nnet3.fields import Fields
from chaincore._nnet3.frames import Floats
from chaincore._nnet3.stored import Component, StoredModel


def lacks_statistics(component: Component) -> bool:
    return component.kind == "BatchNormComponent" and bool(component.fields["Count"] == 0)


def is_trainable(component: Component) -> bool:
    return not KINDS[component.kind].is_fixed and component.fields.get("IsUpdatable", True)


def parameters_of(component: Component) -> dict[str, Floats]:
    """In the file's shapes. They may be the component's own arrays, so are not to be changed."""
    parameters = {
        name: np.asarray(component.fields[tag], np.float32)
        for name, tag in KINDS[component.kind].tags.items()
        if len(component.fields[tag])  # a layer without a bias stores an empty one
    }
    if lacks_statistics(component):
        zeros = np.zeros_like(parameters["running_mean"])
        return {"running_mean": zeros, "running_var": zeros + 1}
    return parameters


def with_parameters(
    model: StoredModel, parameters: Mapping[str, Mapping[str, ArrayLike]]
) -> StoredModel:
    """A model with these parameters, by component and name. All else stays as it was read.

    A parameter that is not finite, or whose shape has changed, is a ValueError that names it.
    """
    changed = {
        name: _updated(name, model.components[name], arrays) for name, arrays in parameters.items()
    }
    return replace(model, components=model.components | changed)


def _updated(name: str, component: Component, given: Mapping[str, ArrayLike]) -> Component:
    old = parameters_of(component)
    new = old | {key: as_float32(values) for key, values in given.items()}
    for key, values in new.items():
        if values.shape != old[key].shape:
            raise ValueError(
                f"{name}.{key} has the shape {values.shape}, but the model's is {old[key].shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError(f"{name}.{key} has values that are not finite in float32")
    if not lacks_statistics(component) and all(np.array_equal(new[k], old[k]) for k in old):
        return component
    fields = Fields(component.fields)
    fields.update({KINDS[component.kind].tags[key]: values for key, values in new.items()})
    if lacks_statistics(component):
        fields["Count"] = 1.0  # or Kaldi would draw random statistics in their place
    return Component(component.kind, fields)
