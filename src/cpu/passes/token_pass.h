// The forward-backward pass over one sequence's token ids.
#pragma once

#include "chaincore/tokens.h"
#include "cpu/threads/workers.h"

namespace chaincore {

// Scores sequence b, whose targets have been checked, and fills in its `pdfs` and `values` in
// `posteriors`.
SequenceScore run_token_pass(const TokenTargets& targets, const NnetOutput& nnet_output, int64_t b,
                             const TokenPosteriors& posteriors, Worker& worker);

}  // namespace chaincore
