"""The objective's settings."""

from dataclasses import dataclass, fields
from math import isfinite
from numbers import Real

from chaincore import _core
from chaincore._objective.denominator_graph import DenominatorGraph
from chaincore._pickling import PicklesAsArguments


@dataclass(frozen=True, kw_only=True)
class ChainOptions(PicklesAsArguments):
    """The settings of the objective, with Kaldi's names and defaults. Immutable.

    Attributes:
        l2_regularize: Scales the penalty on the squared outputs.
        leaky_hmm_coefficient: The share of the denominator's mass that jumps to the initial
            probabilities on each frame; at least 0 and below 1. Kaldi's recipes use 0.1.
        out_of_range_regularize: Scales the penalty on outputs beyond +-30.
        xent_regularize: Scales the cross-entropy objective in the training losses.
        boost: The factor of boosted LF-MMI, in which the denominator sees
            `nnet_output - boost * numerator posteriors`.
        clamp_outputs: Whether the denominator clamps outputs to +-30, as Kaldi's does. If not,
            there is no out-of-range penalty either, and any finite outputs are exact, as in k2
            and CTC, and -inf is a probability of 0. None clamps unless the denominator `is_ctc`.

    Raises:
        ValueError: A number is negative or not finite, or the leak is 1 or more.
        TypeError: A value is not a number, or `clamp_outputs` is not True, False or None.
    """

    l2_regularize: float = 0.0
    leaky_hmm_coefficient: float = 1e-5
    out_of_range_regularize: float = 0.01
    xent_regularize: float = 0.0
    boost: float = 0.0
    clamp_outputs: bool | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "clamp_outputs":
                if value not in (False, True, None):
                    raise TypeError(f"{field.name} must be True or False, or None, not {value!r}")
                object.__setattr__(self, field.name, None if value is None else bool(value))
            elif isinstance(value, Real):
                object.__setattr__(self, field.name, float(value))
            else:
                raise TypeError(f"{field.name} must be a number, not {value!r}")
        if not (isfinite(self.xent_regularize) and self.xent_regularize >= 0):
            raise ValueError(
                f"xent_regularize must be finite and at least 0, not {self.xent_regularize}"
            )
        self._for_core(None)

    def _for_core(self, den: DenominatorGraph | None) -> _core.ChainOptions:
        is_ctc = den is not None and den.is_ctc
        return _core.ChainOptions(
            self.l2_regularize,
            self.leaky_hmm_coefficient,
            self.out_of_range_regularize,
            self.boost,
            not is_ctc if self.clamp_outputs is None else self.clamp_outputs,
        )
