// The kernels that go through the outputs row by row, before and after the passes.
#pragma once

#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// Sets the batch's squares and, without the clamp, its shifts. A frame's shift depends only on its
// first `num_pdfs` outputs, which are all that the denominator reads.
void survey_outputs(Batch& batch, int32_t num_pdfs, const Queue& queue);
// The device memory that this takes.
size_t survey_bytes(const Batch& batch);

// Fails the sequences that are not finite, and sets `pending`, [batch], to 1 for the others.
void launch_mark_pending(const Batch& batch, SequenceScore* scores, int32_t* pending,
                         const Queue& queue);

// Zeroes the padding, and the sequences that failed.
void launch_clear_unscored(const Batch& batch, const SequenceScore* scores,
                           const DerivView& posteriors, const Queue& queue);

// From the two passes' results to the objective and its derivatives.
struct CombineJob {
  ChainOptions options;
  Batch batch;
  const float* weights;                            // [batch]
  const SequenceScore *numerators, *denominators;  // [batch]
  DerivView numerator_posteriors;                  // may be xent_deriv
  DerivView deriv;                                 // optional; holds the denominator's posteriors
  DerivView xent_deriv;                            // optional
  SequenceObjective* sequences;                    // [batch]
};

void launch_combine(const CombineJob& job, const Queue& queue);

}  // namespace chaincore::cuda
