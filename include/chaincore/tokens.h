// CTC and LF-MMI straight from token ids, with no numerator graph to build.
//
// The forward call scores the targets and keeps their posteriors, which are sparse. The backward
// call writes the dense gradient once, when its scale is known.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "chaincore/objective.h"

namespace chaincore {

// What each sequence says. The arrays are contiguous, and in the same memory as the outputs.
//
// In CTC's topology a token fills one or more frames, blanks may come around the tokens, and one
// must come between two equal tokens. In the chain topology there is no blank: a token takes its
// pdf on its first frame, and its loop pdf on any others. Neither topology has weights.
struct TokenTargets {
  int64_t batch = 0, width = 0;
  const int64_t* pdfs = nullptr;       // [batch][width]; padding may hold anything
  const int64_t* loop_pdfs = nullptr;  // [batch][width]; only in the chain topology
  const int64_t* counts = nullptr;     // [batch]: tokens, from 0 to width
  const int64_t* lengths = nullptr;    // [batch]: frames
  int32_t blank = 0;                   // its pdf, or kNoBlank for the chain topology

  static constexpr int32_t kNoBlank = -1;
  constexpr bool is_ctc() const { return blank != kNoBlank; }
  // The most distinct pdfs that a sequence can use, if the outputs have `num_pdfs` columns.
  constexpr int64_t num_slots(int64_t num_pdfs) const {
    return std::min(num_pdfs, is_ctc() ? width + 1 : 2 * width);
  }
};

// The numerators' posteriors, on the pdfs that each sequence uses. If `pdfs` is null, they are not
// computed.
struct TokenPosteriors {
  int64_t slots = 0;  // TokenTargets::num_slots
  // [batch][slots]: a sequence's pdfs, each once and in any order. A slot that is not used has -1.
  int32_t* pdfs = nullptr;
  // [batch][frames][slots]. Unspecified in unused slots, in padding and for failed sequences.
  float* values = nullptr;
  // [batch]: the frames that have posteriors, which is 0 for a sequence that failed.
  int32_t* lengths = nullptr;
};

// Scores each sequence's targets and, unless `denominator` is null, the denominator with no leak
// and no clamp. `like` is num_logprob - den_logprob, and without a denominator den_logprob is 0.
//
// An output of -inf is a probability of 0. NaN or +inf gives kNonFiniteInput, but without a
// denominator only the columns that the sequence uses are read. Throws std::invalid_argument for
// a count or a length out of range, and for a token that is the blank or has no column.
std::vector<SequenceObjective> score_tokens(const TokenTargets& targets,
                                            const DenominatorGraph* denominator,
                                            const NnetOutput& nnet_output,
                                            const TokenPosteriors& num_posteriors = {},
                                            const DerivView& den_posteriors = {},
                                            const Execution& execution = {});

// Sets gradient[b] to scales[b] * (den_posteriors[b] - num_posteriors[b]), and to 0 from frame
// num_posteriors.lengths[b] on. If `den_posteriors.data` is null, they count as 0.
void write_token_gradient(const TokenPosteriors& num_posteriors,
                          const BatchView<const float>& den_posteriors, const float* scales,
                          const DerivView& gradient, const Execution& execution = {});

}  // namespace chaincore
