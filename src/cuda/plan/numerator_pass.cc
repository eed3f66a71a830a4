#include "cuda/plan/numerator_pass.h"

#include <cmath>

#include "cuda/kernels/exact_pass.h"
#include "cuda/kernels/numerator.h"

namespace chaincore::cuda {
namespace {

// The rounding in a posterior grows as the root of the frames, and a boost hands it to the
// denominator once on each frame. That moves a derivative by about 1e-8 * boost * frames^1.5.
int32_t most_wide_frames(double boost) {
  if (boost == 0) return kMostWideFrames;
  return static_cast<int32_t>(
      std::min<double>(std::pow(500 / std::abs(boost), 2.0 / 3), kMostWideFrames));
}

}  // namespace

NumeratorJob upload_numerators(const SupervisionView& supervision, const Batch& batch,
                               bool with_posteriors, double boost, const Queue& queue) {
  // Kept between calls, since allocating it anew would take a third of the time.
  thread_local NumeratorGraphs graphs;
  graphs.assign(supervision, batch.y.pdfs, {queue.shared_bytes(), most_wide_frames(boost)});
  NumeratorJob job{.batch = batch,
                   .graphs = nullptr,
                   .faults = nullptr,
                   .extent = graphs.extent(),
                   .with_posteriors = with_posteriors,
                   .scores = queue.allocate<SequenceScore>(batch.y.batch)};
  float* values = queue.allocate<float>(graphs.num_values());
  const std::vector<OutputFaults> none(batch.y.batch);
  queue.upload([&](Arena& arena) {
    job.graphs = graphs.put(arena, values);
    job.faults = arena.put(none);
  });
  return job;
}

NumeratorPass::NumeratorPass(const NumeratorJob& job, const Queue& queue) : job_(job) {
  const size_t budget = queue.scratch_budget();
  const size_t each = job.with_posteriors ? 2 * job.extent.kept * sizeof(Wide) : 0;
  const size_t most_in_a_grid = INT32_MAX / std::max(job.batch.longest, 2);
  const size_t most = std::min(budget / std::max<size_t>(each, 1), most_in_a_grid);
  round_size_ = std::clamp<int64_t>(most, 1, job.batch.y.batch);
  const size_t bytes = round_size_ * each;
  // The host never learns whether an output is too large, so the exact pass is always launched.
  exact_plan_ =
      plan_exact_pass(job, job.extent.needs_exact ? budget : little_more_than(bytes, budget));
  scratch_ = queue.allocate<std::byte>(std::max(bytes, exact_plan_.bytes()));
}

void NumeratorPass::launch(const Queue& queue) const {
  launch_gather(job_, queue);
  Wide* kept = job_.with_posteriors ? reinterpret_cast<Wide*>(scratch_) : nullptr;
  const int64_t batch = job_.batch.y.batch;
  for (int64_t first = 0; first < batch; first += round_size_) {
    launch_wide_round({job_, first, std::min(round_size_, batch - first), kept}, queue);
  }
  launch_exact_pass(job_, exact_plan_, scratch_, queue);
}

}  // namespace chaincore::cuda
