"""How graphs and options cross an operator, which takes only tensors and numbers."""

import math
from dataclasses import asdict
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from chaincore._objective import (
    KEYS,
    ChainOptions,
    DenominatorGraph,
    Supervision,
    key_array_of,
    key_of,
    register_shield,
)

_compiler: Any = torch.compiler  # its decorators have no annotations
register_shield(_compiler.disable)  # a compiled step may make its own supervision

_DEFAULTS = asdict(ChainOptions())
_NONE = -math.inf  # stands for clamp_outputs=None
_denominator_keys: WeakKeyDictionary[DenominatorGraph, int] = WeakKeyDictionary()


def _denominator_key(den: DenominatorGraph) -> int:
    if den not in _denominator_keys:
        _denominator_keys[den] = KEYS.add(den)
    return _denominator_keys[den]


# Before torch 2.12, the compiler cannot treat a DenominatorGraph as a constant. The lookup then
# runs outside the compiled program, which costs a graph break.
_outside_trace = (
    _compiler.assume_constant_result if torch.__version__ >= "2.12" else _compiler.disable
)
denominator_key = _outside_trace(_denominator_key)


def find_denominator(key: int) -> DenominatorGraph:
    return KEYS.find(DenominatorGraph, key)


def supervision_key(sup: Supervision) -> Tensor:
    """Returns the key as a host tensor, since the compiler would treat a number as a constant."""
    # The compiler moves NumPy's arrays to the default device. If that is not the CPU, no kernel
    # could read the key there, so the number is used after all. That costs one recompilation: once
    # the number has changed, the compiler treats it as a variable.
    if torch.compiler.is_dynamo_compiling() and not torch.empty(0).is_cpu:
        return torch.full((), key_of(sup), dtype=torch.int64, device="cpu")
    return torch.from_numpy(key_array_of(sup))


def find_supervision(key: Tensor) -> Supervision:
    return KEYS.find(Supervision, int(key))


def option_values(opts: ChainOptions | None = None, **others: float | None) -> list[float]:
    """Each field of `ChainOptions`: from `opts`, or else from `others` and the defaults."""
    values = [
        others.get(name, default) if opts is None else getattr(opts, name)
        for name, default in _DEFAULTS.items()
    ]
    return [_NONE if value is None else float(value) for value in values]


def find_options(values: list[float]) -> ChainOptions:
    return _checked_options(*values)


@lru_cache(maxsize=16)
def _checked_options(*values: float) -> ChainOptions:
    fields: dict[str, Any] = dict(zip(_DEFAULTS, values, strict=True))
    clamps = fields.pop("clamp_outputs")
    return ChainOptions(**fields, clamp_outputs=None if clamps == _NONE else clamps)
