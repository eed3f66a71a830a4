// The kernels that go through the outputs row by row, before and after the passes.
#pragma once

#include "cuda/plan/numerator_job.h"

namespace chaincore::cuda {

// Sets the batch's squares and, without the clamp, its shifts. A frame's shift depends only on its
// first `num_pdfs` outputs, which are all that the denominator reads.
void survey_outputs(Batch& batch, int32_t num_pdfs, const Queue& queue);
// The device memory that this takes.
size_t survey_bytes(const Batch& batch);

// Fails the sequences that are not finite, and sets `pending`, [batch], to 1 for the others.
void launch_mark_pending(const Batch& batch, SequenceScore* scores, int32_t* pending,
                         const Queue& queue);

// From the two passes' scores to each sequence's objective. Every array is [batch].
struct CombineJob {
  ChainOptions options;
  Batch batch;
  const float* weights;  // if null, they are 1
  const SequenceScore* numerators;
  const SequenceScore* denominators;  // if null, they are 0
  SequenceObjective* sequences;
  int32_t* scored_frames = nullptr;  // optional: the length, or 0 for a sequence that failed
};

void launch_combine(const CombineJob& job, const Queue& queue);

// Puts the numerators' sparse posteriors into dense arrays, and zeroes the padding and the
// sequences that failed.
struct FinishJob {
  Batch batch;
  // One of these two, [batch], says which sequences failed.
  const SequenceScore* scores = nullptr;
  const SequenceObjective* sequences = nullptr;
  const Numerator* numerators = nullptr;  // optional
  const float* weights = nullptr;         // if null, they are 1
  DerivView added_to = {};                // optional; holds the denominator's part
  DerivView alone = {};                   // optional; gets nothing else
};

void launch_finish_rows(const FinishJob& job, const Queue& queue);

}  // namespace chaincore::cuda
