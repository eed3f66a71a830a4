// The chain objective and its two halves. docs/algorithm.md gives the mathematics.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "chaincore/batch_view.h"
#include "chaincore/denominator_graph.h"
#include "chaincore/execution.h"
#include "chaincore/supervision.h"

namespace chaincore {

enum class Status : int32_t { kOk, kNonFiniteInput, kNoPath, kInvalidGraph };

// By default the denominator clamps outputs to +-kOutputLimit, and the penalty starts there.
inline constexpr float kOutputLimit = 30;
// What a frame of a failed sequence adds to tot_like, as in Kaldi.
inline constexpr double kFailedLogprobPerFrame = -10;
// The beam of an exact alignment.
inline constexpr double kNoBeam = std::numeric_limits<double>::infinity();

struct ChainOptions {
  double l2_regularize = 0;
  double leaky_hmm_coefficient = 1e-5;
  double out_of_range_regularize = 0.01;
  double boost = 0;           // the denominator sees y - boost * numerator posteriors
  bool clamp_outputs = true;  // false: no out-of-range penalty, and -inf is a probability of 0
};

// The options that the denominator needs when it is computed alone.
struct DenominatorOptions {
  double leaky_hmm_coefficient = 1e-5;
  bool clamp_outputs = true;
};

// Throws std::invalid_argument for a value out of range.
void check_options(const ChainOptions& options);

// One sequence's unweighted log-probability. It is -inf for kNoPath, and NaN for other failures.
struct SequenceScore {
  double logprob = 0;
  Status status = Status::kOk;
};

struct SequenceObjective {
  double num_logprob = 0, den_logprob = 0;              // unweighted
  double like = 0, l2_term = 0, out_of_range_term = 0;  // weighted: its part of the totals
  Status status = Status::kOk;
};

struct ChainResult {
  double tot_like = 0, tot_l2_term = 0, tot_out_of_range_term = 0, tot_weight = 0;
  std::vector<SequenceObjective> sequences;
};

// Computes the objective of a batch. `deriv` gets the derivative of the sum of the three terms,
// which training maximises. `xent_deriv` gets the weighted numerator posteriors.
ChainResult compute_chain_objf_and_deriv(const ChainOptions& options,
                                         const DenominatorGraph& denominator,
                                         const SupervisionView& supervision,
                                         const NnetOutput& nnet_output, const DerivView& deriv = {},
                                         const DerivView& xent_deriv = {},
                                         const Execution& execution = {});

// Scores each sequence under the denominator alone. `lengths` is [batch].
std::vector<SequenceScore> denominator_forward_backward(const DenominatorGraph& denominator,
                                                        const NnetOutput& nnet_output,
                                                        std::span<const int32_t> lengths,
                                                        const DenominatorOptions& options,
                                                        const DerivView& posteriors = {},
                                                        const Execution& execution = {});
// The same with the clamp, given only the leak.
inline std::vector<SequenceScore> denominator_forward_backward(const DenominatorGraph& denominator,
                                                               const NnetOutput& nnet_output,
                                                               std::span<const int32_t> lengths,
                                                               double leak,
                                                               const DerivView& posteriors = {},
                                                               const Execution& execution = {}) {
  return denominator_forward_backward(denominator, nnet_output, lengths, DenominatorOptions{leak},
                                      posteriors, execution);
}

// Scores each sequence under its numerator alone, without the supervision's weights.
std::vector<SequenceScore> numerator_forward_backward(const SupervisionView& supervision,
                                                      const NnetOutput& nnet_output,
                                                      const DerivView& posteriors = {},
                                                      const Execution& execution = {});

// Finds the best path through each numerator. `pdfs`, [batch][frames], gets the path's pdf on each
// frame, and -1 in padding and where there is no path.
//
// With a beam, paths that fall that far behind a frame's best may be dropped. If none is left, the
// search starts again with a wider beam.
std::vector<SequenceScore> align(const SupervisionView& supervision, const NnetOutput& nnet_output,
                                 std::span<int32_t> pdfs, const Execution& execution = {},
                                 double beam = kNoBeam);

}  // namespace chaincore
