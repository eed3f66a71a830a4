// The C++ API's results as NumPy arrays of records, whose fields have the members' names.
#pragma once

#include "chaincore/objective.h"
#include "python/arrays.h"

namespace chaincore::python {

inline Array<SequenceScore> to_arrays(const std::vector<SequenceScore>& scores) {
  return to_array<SequenceScore>(scores);
}

inline Array<SequenceObjective> to_fields(const ChainResult& result) {
  return to_array<SequenceObjective>(result.sequences);
}

}  // namespace chaincore::python
