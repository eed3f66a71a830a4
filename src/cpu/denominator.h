#pragma once

#include <span>

#include "cpu/passes/sequence.h"
#include "cpu/threads/workers.h"
#include "graph/compiled_denominator.h"

namespace chaincore {

// Scores one tile of jobs. Each is tried in float32, then in float64, then in logs, until its
// result can be trusted. A job that fails leaves its rows unspecified.
void score_denominator(const CompiledDenominator& denominator, const DenominatorOptions& options,
                       std::span<DenominatorJob> jobs, Worker& worker);

}  // namespace chaincore
