#pragma once

#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// `posteriors` gets the valid frames of the sequences that are OK. `scores` is [batch].
void score_numerator(const SupervisionView& supervision, const Batch& batch,
                     const DerivView& posteriors, SequenceScore* scores, const Queue& queue);

}  // namespace chaincore::cuda
