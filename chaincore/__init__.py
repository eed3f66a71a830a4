"""Kaldi's chain (LF-MMI) objective and its derivatives."""

import importlib as _importlib
import typing as _typing
from importlib.util import find_spec as _find_spec

if _find_spec("chaincore._core") is None:
    raise ImportError(
        f"{__path__[0]} holds chaincore's sources without their compiled core, and hides any "
        "installed copy. Run Python from another folder, or build in place: pip install -e ."
    )

from chaincore._core import VERSION as __version__
from chaincore._errors import ChainWarning, DeviceError, FormatError
from chaincore._fst import Fst
from chaincore._objective import (
    Alignment,
    ChainOptions,
    ChainResult,
    ChainScorer,
    ChainTotals,
    DenominatorGraph,
    ForwardBackwardResult,
    Profile,
    Status,
    Supervision,
    align,
    build_info,
    compute_chain_objf_and_deriv,
    denominator_forward_backward,
    numerator_forward_backward,
)
from chaincore._pickling import publish as _publish

__all__ = [
    "Alignment",
    "ChainOptions",
    "ChainResult",
    "ChainScorer",
    "ChainTotals",
    "ChainWarning",
    "DenominatorGraph",
    "DeviceError",
    "FormatError",
    "ForwardBackwardResult",
    "Fst",
    "Profile",
    "Status",
    "Supervision",
    "__version__",
    "align",
    "build_info",
    "compute_chain_objf_and_deriv",
    "denominator_forward_backward",
    "numerator_forward_backward",
]
_publish(globals())

if _typing.TYPE_CHECKING:
    from chaincore import conv as conv
    from chaincore import decode as decode
    from chaincore import jax as jax
    from chaincore import kaldi as kaldi
    from chaincore import prepare as prepare
    from chaincore import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Loads a subpackage when it is first used."""
        if name in ("conv", "decode", "jax", "kaldi", "prepare", "torch"):
            return _importlib.import_module(f"chaincore.{name}")
        raise AttributeError(f"module 'chaincore' has no attribute {name!r}")
