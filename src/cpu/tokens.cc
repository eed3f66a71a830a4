// The entry points for token ids.
#include "chaincore/tokens.h"

#include <algorithm>

#include "api/arguments.h"
#include "api/token_arguments.h"
#include "api/totals.h"
#include "cpu/passes/token_pass.h"
#include "message.h"

namespace chaincore {
namespace {

constexpr ChainOptions kExact{.leaky_hmm_coefficient = 0, .clamp_outputs = false};

// The slots of sequence b that are in use, each with its pdf.
std::vector<std::pair<int32_t, int32_t>> used_slots(const TokenPosteriors& posteriors, int64_t b,
                                                    int64_t num_pdfs) {
  std::vector<std::pair<int32_t, int32_t>> used;
  for (int32_t slot = 0; slot < posteriors.slots; ++slot) {
    const int32_t pdf = posteriors.pdfs[b * posteriors.slots + slot];
    if (pdf >= num_pdfs) fail("a slot has the pdf ", pdf, ", but there are only ", num_pdfs);
    if (pdf >= 0) used.emplace_back(slot, pdf);
  }
  return used;
}

}  // namespace

std::vector<SequenceObjective> score_tokens(const TokenTargets& targets,
                                            const DenominatorGraph* denominator,
                                            const NnetOutput& nnet_output,
                                            const TokenPosteriors& num_posteriors,
                                            const DerivView& den_posteriors,
                                            const Execution& execution) {
  check_token_shapes(targets, nnet_output, num_posteriors);
  check_token_values(targets, nnet_output);
  check_execution(execution);

  const std::vector<int32_t> lengths(targets.lengths, targets.lengths + targets.batch);
  const std::vector<SequenceScore> denominators =
      denominator ? denominator_forward_backward(*denominator, nnet_output, lengths,
                                                 for_denominator(kExact), den_posteriors, execution)
                  : std::vector<SequenceScore>(targets.batch);
  std::vector<SequenceObjective> sequences(targets.batch);
  run_tasks(execution, targets.batch, false, [&](int64_t b, Worker& worker) {
    const SequenceScore numerator = run_token_pass(targets, nnet_output, b, num_posteriors, worker);
    sequences[b] = combine_scores(kExact, 1, lengths[b], numerator, denominators[b], 0, 0);
    if (num_posteriors.pdfs) {
      num_posteriors.lengths[b] = sequences[b].status == Status::kOk ? lengths[b] : 0;
    }
    worker.lap(Phase::kNumerator);
  });
  return sequences;
}

void write_token_gradient(const TokenPosteriors& num_posteriors,
                          const BatchView<const float>& den_posteriors, const float* scales,
                          const DerivView& gradient, const Execution& execution) {
  check_gradient_shapes(num_posteriors, den_posteriors, gradient);
  check_execution(execution);

  run_tasks(execution, gradient.batch, false, [&](int64_t b, Worker& worker) {
    const auto used = used_slots(num_posteriors, b, gradient.pdfs);
    const float scale = scales[b];
    for (int64_t t = 0; t < gradient.frames; ++t) {
      float* row = gradient.row(b, t);
      const bool has_posteriors = t < num_posteriors.lengths[b];
      if (has_posteriors && den_posteriors.data) {
        const float* dense = den_posteriors.row(b, t);
        for (int64_t pdf = 0; pdf < gradient.pdfs; ++pdf) row[pdf] = scale * dense[pdf];
      } else {
        std::fill_n(row, gradient.pdfs, 0.0f);
      }
      if (!has_posteriors) continue;
      const float* sparse =
          num_posteriors.values + (b * gradient.frames + t) * num_posteriors.slots;
      for (const auto& [slot, pdf] : used) row[pdf] -= scale * sparse[slot];
    }
    worker.lap(Phase::kOutput);
  });
}

}  // namespace chaincore
