#include "cuda/numerator.h"

#include "cuda/kernels/exact_pass.h"

namespace chaincore::cuda {

void score_numerator(const SupervisionView& supervision, const Batch& batch,
                     const DerivView& posteriors, SequenceScore* scores, const Queue& queue) {
  // Kept between calls, since allocating it anew would take a third of the time.
  thread_local ExactGraphs graphs;
  graphs.assign(supervision, batch.y.pdfs);
  ExactJob job{nullptr, graphs.extent(), batch, posteriors, scores};
  queue.upload([&](Arena& arena) { job.graphs = graphs.put(arena); });
  const BlockPlan plan = plan_exact_pass(job, queue.scratch_budget());
  launch_exact_pass(job, plan, queue.allocate<std::byte>(plan.bytes()), queue);
}

}  // namespace chaincore::cuda
