#pragma once

#include <span>

#include "cpu/sequence.h"
#include "cpu/workers.h"
#include "graph/compiled_denominator.h"

namespace chaincore {

// Answers one tile of jobs: each in float32, in float64, or in logs, whichever first can be
// trusted. A job that fails leaves its rows unspecified.
void score_denominator(const CompiledDenominator& denominator, const DenominatorOptions& options,
                       std::span<DenominatorJob> jobs, Worker& worker);

}  // namespace chaincore
