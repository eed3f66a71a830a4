"""A component as a file stores it: its type, then tagged values, then a closing tag."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore.kaldi._nnet._frames import Floats
from chaincore.kaldi._stream import Stream

Reader = Callable[[Stream], Any]


class Fields(dict[str, Any]):
    def __missing__(self, tag: str) -> Any:
        raise FormatError(f"<{tag}> is missing")


def read_fields(stream: Stream, kind: str) -> Fields:
    """The values up to `</kind>`, by tag. An unknown tag is refused: it might matter."""
    readers = _READERS | _READERS_BY_KIND.get(kind, {})
    # Some old models end a component with its opening tag.
    closing_tags = (f"</{kind}>", f"<{kind}>")
    fields = Fields()
    while (token := stream.read_token()) not in closing_tags:
        tag = token.removeprefix("<").removesuffix(">")
        if tag not in readers or tag in fields:
            raise FormatError(
                f"the field {token!r} is {'repeated' if tag in fields else 'unknown'}"
            )
        fields[tag] = readers[tag](stream)
    return fields


def _dimension(stream: Stream) -> int:
    if (dim := stream.read_int()) < 1:
        raise FormatError(f"expected a dimension, found {dim}")
    return dim


def _vector(stream: Stream) -> Floats:
    return np.asarray(stream.read_vector(), np.float32)


def _matrix(stream: Stream) -> Floats:
    if (matrix := stream.read_matrix()).size == 0:
        raise FormatError("a matrix is empty")
    return np.asarray(matrix, np.float32)


def _column_map(stream: Stream) -> NDArray[Any]:
    """Old models store it as floats."""
    if stream.binary and stream.peek_bytes(2) not in (b"FV", b"DV"):
        return stream.read_int_vector()
    return np.array(np.rint(stream.read_vector()), np.int32)


def _flag(stream: Stream) -> bool:
    return True


def _tags(reader: Reader, tags: str) -> dict[str, Reader]:
    return dict.fromkeys(tags.split(), reader)


_READERS: dict[str, Reader] = {
    **_tags(
        _dimension,
        "Dim InputDim BlockDim NumFiltersIn NumFiltersOut HeightIn HeightOut HeightSubsampleOut",
    ),
    **_tags(Stream.read_real, "Epsilon TargetRms Count DropoutProportion"),
    **_tags(Stream.read_bool, "AddLogStddev"),
    **_tags(Stream.read_int_vector, "TimeOffsets RequiredTimeOffsets"),
    **_tags(_vector, "BiasParams Params Scales Offsets Bias StatsMean StatsVar"),
    **_tags(_matrix, "LinearParams"),
    # The rest matter only in training.
    **_tags(_flag, "Continuous Model ConvolutionModel /ConvolutionModel"),
    **_tags(Stream.read_bool, "IsGradient UseNaturalGradient TestMode DropoutPerFrame"),
    **_tags(Stream.read_vector, "ValueAvg DerivAvg OderivRms"),
    **_tags(
        Stream.read_int,
        "Rank RankIn RankOut UpdatePeriod TimePeriod SpecAugmentMaxRegions TimeMaskMaxFrames",
    ),
    **_tags(
        Stream.read_real,
        """LearningRate LearningRateFactor L2Regularize OrthonormalConstraint BackpropScale
        MaxChange MaxChangePerSample MaxChangePerMinibatch MaxChangeScaleStats MaxMemoryMb
        Alpha NumSamplesHistory NumMinibatchesHistory UpdateCount ActiveScalingCount
        OderivCount NumDimsProcessed NumDimsSelfRepaired SelfRepairScale SelfRepairLowerThreshold
        SelfRepairUpperThreshold SpecAugmentMaxProportion ZeroedProportion""",
    ),
    "RankInOut": lambda stream: (stream.read_int(), stream.read_int()),
    "AlphaInOut": lambda stream: (stream.read_real(), stream.read_real()),
}

_READERS_BY_KIND: dict[str, dict[str, Reader]] = {
    "GeneralDropoutComponent": {"TestMode": _flag},
    "LinearComponent": {"Params": _matrix},
    "PermuteComponent": {"ColumnMap": _column_map},
    "SpecAugmentTimeMaskComponent": {"TestMode": _flag},
    "TimeHeightConvolutionComponent": {"Offsets": Stream.read_int_pairs},
}
