// Scores the sequences of a scaled pass, and decides by scaling/trust.h which are done.
#pragma once

#include "cuda/plan/scaled_job.h"

namespace chaincore::cuda {

// `ran_backward` says whether the job's sums hold beta's.
template <class T>
void launch_audit(const ScaledJob<T>& job, const int64_t* sequences, int64_t count,
                  bool ran_backward, const Queue& queue);

}  // namespace chaincore::cuda
