// Forward-backward in float64 logs, for the sequences that no quicker pass can take. One block
// takes a sequence through all its frames.
#pragma once

#include "cuda/layout/exact_denominator.h"
#include "cuda/plan/block_plan.h"
#include "cuda/plan/numerator_job.h"

namespace chaincore::cuda {

struct ExactDenominatorJob {
  Batch batch;
  ExactView graph;
  double leak;
  const int32_t* pending;  // [batch]: only sequences with a nonzero entry are run
  PosteriorOutput out;
  SequenceScore* scores;  // [batch]
};

// Job is ExactDenominatorJob or NumeratorJob. `scratch` has plan.bytes().
template <class Job>
BlockPlan plan_exact_pass(const Job& job, size_t budget);
template <class Job>
void launch_exact_pass(const Job& job, const BlockPlan& plan, std::byte* scratch,
                       const Queue& queue);

}  // namespace chaincore::cuda
