// The checks of the calls in chaincore/tokens.h. They throw std::invalid_argument.
#pragma once

#include "chaincore/tokens.h"

namespace chaincore {

// These read no array, and so serve every device.
void check_token_shapes(const TokenTargets& targets, const NnetOutput& nnet_output,
                        const TokenPosteriors& posteriors);
void check_gradient_shapes(const TokenPosteriors& posteriors,
                           const BatchView<const float>& den_posteriors, const DerivView& gradient);

// Reads the targets, which must be in the host's memory. Messages name torch's arguments.
void check_token_values(const TokenTargets& targets, const NnetOutput& nnet_output);

}  // namespace chaincore
