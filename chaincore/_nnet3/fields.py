"""A component as a file stores it: its type, then tagged values, then a closing tag."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._tables import Stream

Reader = Callable[[Stream], Any]

# Kaldi reads these statistics as doubles, so a text "0.1" and a binary float 0.1 differ to it.
DOUBLE_TAGS = frozenset(
    {"StatsMean", "StatsVar", "ValueAvg", "DerivAvg", "OderivRms", "SelfRepairProb"}
    | {"EntropyStats", "PosteriorStats"}
)


class Fields(dict[str, Any]):
    """Values by tag, in the file's order. A value's type tells `Writer` how to write it."""

    def __missing__(self, tag: str) -> Any:
        raise FormatError(f"<{tag}> is missing")


def read_fields(stream: Stream, kind: str) -> Fields:
    """The values up to `</kind>`. A tag that Kaldi does not know is refused: it might matter."""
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
        if tag in DOUBLE_TAGS and not stream.binary:
            fields[tag] = fields[tag].astype(str).astype(np.float64)  # the digits as they stood
    return fields


def _dimension(stream: Stream) -> int:
    if (dim := stream.read_int()) < 1:
        raise FormatError(f"expected a dimension, found {dim}")
    return dim


def _real(stream: Stream) -> np.float32 | float:
    """Keeps the width that the file has. Kaldi reads either width wherever it wants a real."""
    is_narrow = stream.binary and stream.peek_bytes(1) == b"\4"
    return np.float32(stream.read_real()) if is_narrow else stream.read_real()


def _weights(stream: Stream) -> NDArray[Any]:
    if (matrix := stream.read_matrix()).size == 0:
        raise FormatError("a matrix is empty")
    return matrix


def _column_map(stream: Stream) -> NDArray[Any]:
    """Old models store it as floats."""
    if stream.binary and stream.peek_bytes(2) not in (b"FV", b"DV"):
        return stream.read_int_vector()
    return np.array(np.rint(stream.read_vector()), np.int32)


def _no_value(stream: Stream) -> tuple[()]:
    return ()


def _tags(reader: Reader, tags: str) -> dict[str, Reader]:
    return dict.fromkeys(tags.split(), reader)


_READERS: dict[str, Reader] = {
    **_tags(
        _dimension,
        """Dim InputDim OutputDim BlockDim NumBlocks CellDim RecurrentDim NumHeads KeyDim ValueDim
        TimeStride NumFiltersIn NumFiltersOut HeightIn HeightOut HeightSubsampleOut""",
    ),
    **_tags(
        Stream.read_count,
        "NumLeftInputs NumRightInputs NumLeftInputsRequired NumRightInputsRequired",
    ),
    **_tags(_real, "Epsilon TargetRms Count DropoutProportion Scale KeyScale"),
    **_tags(Stream.read_bool, "AddLogStddev UseDropout OutputContext"),
    **_tags(Stream.read_int_vector, "TimeOffsets RequiredTimeOffsets"),
    **_tags(Stream.read_vector, "BiasParams Params Scales Offsets Bias StatsMean StatsVar Output"),
    **_tags(_weights, "LinearParams w_h"),
    **_tags(_no_value, "Continuous Model ConvolutionModel /ConvolutionModel"),
    # The rest matter only in training.
    **_tags(
        Stream.read_bool,
        "IsGradient IsUpdatable UseNaturalGradient TestMode DropoutPerFrame NormBasedClipping",
    ),
    **_tags(
        Stream.read_vector,
        "ValueAvg DerivAvg OderivRms SelfRepairConfig SelfRepairProb EntropyStats",
    ),
    **_tags(Stream.read_matrix, "PosteriorStats"),
    **_tags(
        Stream.read_int,
        """Rank RankIn RankOut UpdatePeriod TimePeriod SpecAugmentMaxRegions TimeMaskMaxFrames
        ZeroingInterval RecurrenceInterval NumSelfRepaired NumBackpropped""",
    ),
    **_tags(
        _real,
        """LearningRate LearningRateFactor L2Regularize OrthonormalConstraint BackpropScale
        MaxChange MaxChangePerSample MaxChangePerMinibatch MaxChangeScaleStats MaxMemoryMb
        Alpha NumSamplesHistory NumMinibatchesHistory UpdateCount ActiveScalingCount StatsCount
        OderivCount NumDimsProcessed NumDimsSelfRepaired SelfRepairScale SelfRepairLowerThreshold
        SelfRepairUpperThreshold SelfRepairThreshold SelfRepairTotal SelfRepairTarget
        SelfRepairClippedProportionThreshold SpecAugmentMaxProportion ZeroedProportion
        ClippingThreshold ZeroingThreshold NumElementsClipped NumElementsZeroed
        NumElementsProcessed NumZeroingBoundaries""",
    ),
    "RankInOut": lambda stream: (stream.read_int(), stream.read_int()),
    "AlphaInOut": lambda stream: (_real(stream), _real(stream)),
}

_READERS_BY_KIND: dict[str, dict[str, Reader]] = {
    "ClipGradientComponent": _tags(Stream.read_int, "NumElementsClipped NumElementsProcessed"),
    "GeneralDropoutComponent": {"TestMode": _no_value},
    "LinearComponent": {"Params": _weights},
    "LstmNonlinearityComponent": {
        "Params": _weights,
        **_tags(Stream.read_matrix, "ValueAvg DerivAvg"),
    },
    "OutputGruNonlinearityComponent": {"w_h": Stream.read_vector},
    "PermuteComponent": {"ColumnMap": _column_map},
    "SpecAugmentTimeMaskComponent": {"TestMode": _no_value},
    "TimeHeightConvolutionComponent": {"Offsets": Stream.read_int_pairs},
}
