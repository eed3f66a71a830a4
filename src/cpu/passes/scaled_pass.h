// The denominator's scaled forward-backward over one tile, in float32 or float64.
//
// One thread runs beta back to the start, and then alpha to the end, with the posteriors. Two
// threads start at the two ends and cross near the middle; each then finds posteriors against what
// the other kept. Neither recursion depends on the other, so the bits are the same either way.
#pragma once

#include <span>

#include "cpu/passes/sequence.h"
#include "cpu/threads/workers.h"
#include "graph/compiled_denominator.h"

namespace chaincore {

// Runs the jobs that are not yet scored, and for which T may be precise enough. Those whose results
// can be trusted get their score and their rows. Either all jobs have an `out`, or none has.
template <class T>
void try_scaled_pass(const CompiledDenominator& denominator, const DenominatorOptions& options,
                     std::span<DenominatorJob> jobs, Worker& worker);

}  // namespace chaincore
