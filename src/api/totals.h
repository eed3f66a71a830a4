// From the two log-probabilities of each sequence to the objective.
#pragma once

#include "chaincore/objective.h"

namespace chaincore {

constexpr DenominatorOptions for_denominator(const ChainOptions& options) {
  return {options.leaky_hmm_coefficient, options.clamp_outputs};
}

// Without the clamp, no output is out of range.
constexpr double out_of_range_factor(const ChainOptions& options) {
  return options.clamp_outputs ? options.out_of_range_regularize : 0;
}

// The last two arguments are |y|^2 and |y - clamp(y)|^2, summed over the sequence's frames. The
// function is constexpr so that it also runs on a GPU.
constexpr SequenceObjective combine_scores(const ChainOptions& options, double weight,
                                           int32_t length, SequenceScore numerator,
                                           SequenceScore denominator, double output_squares,
                                           double excess_squares) {
  // Only the denominator reads every column, so the numerator may have missed a NaN.
  if (denominator.status == Status::kNonFiniteInput) numerator = denominator;
  SequenceObjective sequence{
      .num_logprob = numerator.logprob,
      .den_logprob = denominator.logprob,
      .like = weight * length * kFailedLogprobPerFrame,
      .status = numerator.status != Status::kOk ? numerator.status : denominator.status};
  if (sequence.status == Status::kOk) {
    sequence.like = weight * (numerator.logprob - denominator.logprob);
    sequence.l2_term = -0.5 * options.l2_regularize * weight * output_squares;
    sequence.out_of_range_term = -0.5 * out_of_range_factor(options) * weight * excess_squares;
  }
  return sequence;
}

ChainResult add_up(std::vector<SequenceObjective> sequences, const SupervisionView& supervision);

}  // namespace chaincore
