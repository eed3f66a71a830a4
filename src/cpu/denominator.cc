#include "cpu/denominator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/passes/exact_pass.h"
#include "cpu/passes/scaled_pass.h"

namespace chaincore {
namespace {

SequenceScore redo_exactly(const CompiledDenominator& denominator,
                           const DenominatorOptions& options, const DenominatorJob& job,
                           Worker& worker) {
  const int64_t num_pdfs = job.sequence.num_pdfs();
  std::vector<float> posteriors(num_pdfs + kMostLanes);
  std::vector<double> seen(num_pdfs), sums(num_pdfs);

  const auto rows = [&](int32_t t) -> const double* {
    std::copy_n(job.sequence.y(t), num_pdfs, seen.begin());
    job.for_each_boosted(t, [&](int32_t pdf, double y) { seen[pdf] = y; });
    if (options.clamp_outputs) {
      for (double& y : seen) y = std::clamp<double>(y, -kOutputLimit, kOutputLimit);
    }
    return seen.data();
  };
  const auto write_row = [&](int32_t t, std::span<const int32_t> pdfs, const double* by_arc) {
    for (size_t a = 0; a < pdfs.size(); ++a) sums[pdfs[a]] += by_arc[a];
    for (int64_t p = 0; p < num_pdfs; ++p)
      posteriors[p] = static_cast<float>(std::exchange(sums[p], 0));
    const OutputRow<float> row = job.output_row(t, 1.0f, job.squares.has_outliers);
    worker.kernels.tile<float>(1).store_posteriors(posteriors.data(), num_pdfs, &row);
  };

  ExactPass pass({denominator.exact, denominator.log_start, denominator.log_init,
                  options.leaky_hmm_coefficient, denominator.junctions.feeds},
                 job.sequence.length, rows, worker);
  const double logprob = pass.run(job.out ? ExactPass::PosteriorSink(write_row) : nullptr);
  worker.lap(Phase::kExactRedo);
  return logprob == kLogZero ? failed_score(Status::kNoPath) : SequenceScore{logprob};
}

}  // namespace

void score_denominator(const CompiledDenominator& denominator, const DenominatorOptions& options,
                       std::span<DenominatorJob> jobs, Worker& worker) {
  try_scaled_pass<float>(denominator, options, jobs, worker);
  const auto fail_non_finite = [&](DenominatorJob& job) {
    if (std::isfinite(job.squares.outputs)) return;
    job.score = failed_score(Status::kNonFiniteInput);
    job.is_scored = true;
  };
  std::ranges::for_each(jobs, fail_non_finite);
  const auto unscored = std::ranges::count(jobs, false, &DenominatorJob::is_scored);
  worker.profile.redone_sequences += unscored;
  if (unscored == 0) return;

  try_scaled_pass<double>(denominator, options, jobs, worker);
  worker.share(std::ssize(jobs), [&](int64_t lane, Worker& own) {
    DenominatorJob& job = jobs[lane];
    while (job.squared_frames < job.sequence.length)
      job.add_next_squares(own.kernels, options.clamp_outputs);
    fail_non_finite(job);
    if (!job.is_scored) job.score = redo_exactly(denominator, options, job, own);
  });
}

}  // namespace chaincore
