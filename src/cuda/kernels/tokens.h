// The kernels for targets that are token ids, and are in device memory.
#pragma once

#include "chaincore/tokens.h"
#include "cuda/plan/numerator_job.h"

namespace chaincore::cuda {

// Queues the making of each target's graph. The job's batch has the targets' lengths, but 0 where
// a target is invalid.
NumeratorJob make_token_numerators(const TokenTargets& targets, const DeviceOutput& y,
                                   const TokenPosteriors& posteriors, const Queue& queue);

struct TokenGradientJob {
  TokenPosteriors numerator;
  BatchView<const float> denominator;  // optional
  const float* scales;                 // [batch]
  DeviceGradient gradient;
};

void launch_token_gradient(const TokenGradientJob& job, const Queue& queue);

}  // namespace chaincore::cuda
