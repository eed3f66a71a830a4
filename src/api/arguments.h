// Every back end checks its arguments with these. They throw std::invalid_argument, and none reads
// the data of a BatchView.
#pragma once

#include <span>

#include "chaincore/objective.h"

namespace chaincore {

void check_size(const char* name, int64_t size, int64_t expected);
void check_lengths(std::span<const int32_t> lengths, const NnetOutput& nnet_output);
void check_graphs(const SupervisionView& supervision);
// Checks the graphs, lengths and weights, and that they fit the outputs.
void check_supervision(const SupervisionView& supervision, const NnetOutput& nnet_output);
void check_denominator_fits(const DenominatorGraph& denominator, const NnetOutput& nnet_output);
void check_deriv(const char* name, const DerivView& deriv, const NnetOutput& nnet_output);
void check_execution(const Execution& execution);

}  // namespace chaincore
