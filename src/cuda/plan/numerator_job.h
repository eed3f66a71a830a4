// What the numerator's kernels are given. Pointers are to device memory.
#pragma once

#include "cuda/layout/numerators.h"
#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// What was seen among a sequence's outputs as they were gathered. Each is 0 or more.
struct OutputFaults {
  uint32_t non_finite = 0;  // NaN or +inf
  uint32_t too_large = 0;   // for wide numbers
};

struct NumeratorJob {
  Batch batch;
  const Numerator* graphs;  // [batch]
  OutputFaults* faults;     // [batch], and 0 at first
  NumeratorExtent extent;
  bool with_posteriors;
  SequenceScore* scores;  // [batch]

  // Whether the sequence is run in wide numbers. The exact pass scores or fails all the others.
  constexpr bool is_wide(int64_t b) const {
    return graphs[b].method == Method::kWide && faults[b].too_large == 0 && is_finite(b);
  }
  constexpr bool is_finite(int64_t b) const {
    return faults[b].non_finite == 0 && (!batch.squares || batch.is_finite(b));
  }
};

}  // namespace chaincore::cuda
