// The numerators' forward-backward: its memory and its launches.
#pragma once

#include "cuda/plan/block_plan.h"
#include "cuda/plan/numerator_job.h"

namespace chaincore::cuda {

// Lays out a supervision's graphs and uploads them. The denominator will see `boost` times their
// posteriors.
NumeratorJob upload_numerators(const SupervisionView& supervision, const Batch& batch,
                               bool with_posteriors, double boost, const Queue& queue);

// Sets the job's scores, and leaves the posteriors of the sequences that are OK in their graphs'
// values. All memory is allocated when the pass is made, so it may be launched on another stream.
class NumeratorPass {
 public:
  NumeratorPass(const NumeratorJob& job, const Queue& queue);

  void launch(const Queue& queue) const;

 private:
  NumeratorJob job_;
  int64_t round_size_;  // how many sequences' alphas and betas there is room for
  BlockPlan exact_plan_;
  std::byte* scratch_;
};

}  // namespace chaincore::cuda
