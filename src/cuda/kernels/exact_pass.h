// Forward-backward in float64 logs: the numerator, and the denominator where float32 falls short.
// One block takes a sequence through all its frames.
#pragma once

#include "cuda/layout/exact_graph.h"
#include "cuda/plan/block_plan.h"
#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// What a denominator has and a numerator lacks.
struct ExactRedo {
  const int32_t* wanted = nullptr;    // [batch]: only sequences with a nonzero entry are run
  const double* log_start = nullptr;  // [states]
  const double* log_init = nullptr;   // [states]
  double leak = 0;
};

struct ExactJob {
  const ExactView* graphs;  // the denominator, or [batch] numerators
  ExactExtent extent;       // the largest over all the graphs
  Batch batch;
  DerivView posteriors;   // optional; gets the valid frames of the sequences that are OK
  SequenceScore* scores;  // [batch]
  ExactRedo redo = {};
};

BlockPlan plan_exact_pass(const ExactJob& job, size_t budget);
// `scratch` has plan.bytes().
void launch_exact_pass(const ExactJob& job, const BlockPlan& plan, std::byte* scratch,
                       const Queue& queue);

}  // namespace chaincore::cuda
