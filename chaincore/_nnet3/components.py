"""For each of Kaldi's components, its layer and the fields that are its parameters."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from chaincore._nnet3 import builders as build
from chaincore._nnet3.fields import Fields
from chaincore._nnet3.layers import (
    Constant,
    InvertibleScaleAndShift,
    Layer,
    Nonlinearity,
    NormOfGroups,
    ProductOfBlocks,
    SumOfBlocks,
)


class Kind(NamedTuple):
    build: Callable[[Fields], Layer]
    tags: Mapping[str, str] = {}  # of the field that holds each parameter
    is_fixed: bool = False  # gradients do not change its parameters


def _nonlinearity(function: Any) -> Kind:
    return Kind(lambda fields: Nonlinearity(fields["Dim"], fields["Dim"], function))


def _elementwise(*, is_fixed: bool = False, **tags: str) -> Kind:
    return Kind(lambda fields: build.scale_and_shift(fields, *tags.values()), tags, is_fixed)


_IDENTITY = Kind(build.scale)
_WEIGHT_AND_BIAS = {"weight": "LinearParams", "bias": "BiasParams"}

KINDS: dict[str, Kind] = {
    # Linear
    "AffineComponent": Kind(build.affine, _WEIGHT_AND_BIAS),
    "NaturalGradientAffineComponent": Kind(build.affine, _WEIGHT_AND_BIAS),
    "FixedAffineComponent": Kind(build.affine, _WEIGHT_AND_BIAS, is_fixed=True),
    "TdnnComponent": Kind(build.tdnn, _WEIGHT_AND_BIAS),
    "LinearComponent": Kind(build.linear, {"weight": "Params"}),
    "BlockAffineComponent": Kind(build.block_affine, _WEIGHT_AND_BIAS),
    "TimeHeightConvolutionComponent": Kind(build.convolution, _WEIGHT_AND_BIAS),
    # Nonlinearities
    "RectifiedLinearComponent": _nonlinearity("relu"),
    "SigmoidComponent": _nonlinearity("sigmoid"),
    "TanhComponent": _nonlinearity("tanh"),
    "SoftmaxComponent": _nonlinearity("softmax"),
    "LogSoftmaxComponent": _nonlinearity("log_softmax"),
    "PnormComponent": Kind(lambda fields: NormOfGroups(*build.reducing_dims(fields))),
    # Recurrence and attention
    "LstmNonlinearityComponent": Kind(build.lstm_cell, {"weight": "Params"}),
    "GruNonlinearityComponent": Kind(build.gru_cell, {"weight": "w_h"}),
    "OutputGruNonlinearityComponent": Kind(build.output_gru_cell, {"weight": "w_h"}),
    "RestrictedAttentionComponent": Kind(build.attention),
    "BackpropTruncationComponent": Kind(lambda fields: build.scale(fields, fields.get("Scale", 1))),
    "ClipGradientComponent": _IDENTITY,
    # Normalization
    "BatchNormComponent": Kind(
        build.batch_norm, {"running_mean": "StatsMean", "running_var": "StatsVar"}, is_fixed=True
    ),
    "NormalizeComponent": Kind(build.normalize),
    # Dropout
    "DropoutComponent": Kind(lambda fields: build.scale(fields, 1 - fields["DropoutProportion"])),
    "DropoutMaskComponent": Kind(build.dropout_mask),
    "GeneralDropoutComponent": _IDENTITY,
    "SpecAugmentTimeMaskComponent": _IDENTITY,
    # Scales and offsets
    "PerElementScaleComponent": _elementwise(weight="Params"),
    "NaturalGradientPerElementScaleComponent": _elementwise(weight="Params"),
    "PerElementOffsetComponent": _elementwise(bias="Offsets"),
    "FixedScaleComponent": _elementwise(weight="Scales", is_fixed=True),
    "FixedBiasComponent": _elementwise(bias="Bias", is_fixed=True),
    "ScaleAndOffsetComponent": Kind(
        lambda fields: InvertibleScaleAndShift(*build.block_dims(fields, "Scales", "Offsets")),
        {"weight": "Scales", "bias": "Offsets"},
    ),
    # Others
    "NoOpComponent": _IDENTITY,
    "PermuteComponent": Kind(build.permute),
    "ElementwiseProductComponent": Kind(
        lambda fields: ProductOfBlocks(*build.reducing_dims(fields))
    ),
    "SumBlockComponent": Kind(
        lambda fields: SumOfBlocks(*build.reducing_dims(fields), float(fields["Scale"]))
    ),
    "ConstantComponent": Kind(
        lambda fields: Constant(0, build.length(fields, "Output")), {"bias": "Output"}
    ),
    "ConstantFunctionComponent": Kind(
        lambda fields: Constant(fields["InputDim"], build.length(fields, "Output")),
        {"bias": "Output"},
    ),
}
