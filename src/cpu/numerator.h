#pragma once

#include "cpu/passes/sequence.h"
#include "cpu/threads/workers.h"

namespace chaincore {

// `posteriors` is optional. The caller must check that the outputs are usable.
SequenceScore score_numerator(const SupervisionView& supervision, const Sequence& sequence,
                              SparsePosteriors* posteriors, Worker& worker);

}  // namespace chaincore
