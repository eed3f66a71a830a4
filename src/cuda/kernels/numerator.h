// The numerator in wide numbers. Alpha and beta each have a block, and run at the same time. The
// posteriors then follow with a block for each frame.
#pragma once

#include "cuda/plan/numerator_job.h"

namespace chaincore::cuda {

// Copies each slot's outputs into its graph's values, and notes their faults.
void launch_gather(const NumeratorJob& job, const Queue& queue);

// The sequences `first` to first + count - 1, which share the memory for alpha and beta.
struct WideRound {
  NumeratorJob job;
  int64_t first, count;
  Wide* kept;  // [count][2][job.extent.kept]; null without posteriors
};

void launch_wide_round(const WideRound& round, const Queue& queue);

}  // namespace chaincore::cuda
