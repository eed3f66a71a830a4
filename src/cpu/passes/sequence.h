// One sequence's share of a call.
#pragma once

#include <cstdint>

#include "chaincore/batch_view.h"
#include "chaincore/objective.h"
#include "cpu/kernels.h"
#include "cpu/passes/sparse_posteriors.h"

namespace chaincore {

struct Sequence {
  const NnetOutput* nnet_output;
  int64_t index;
  int32_t length;

  const float* y(int32_t t) const { return nnet_output->row(index, t); }
  int64_t num_pdfs() const { return nnet_output->pdfs; }
};

// What the denominator is asked for one sequence, and its answer.
struct DenominatorJob {
  Sequence sequence;
  // If this is not null, the sequence's frames in it are set to posterior_factor * posteriors +
  // output_factor * y + excess_factor * (y - clamp(y)).
  const DerivView* out = nullptr;
  float posterior_factor = 1, output_factor = 0, excess_factor = 0;
  const SparsePosteriors* boosted_by = nullptr;
  float boost = 0;

  bool is_scored = false;
  SequenceScore score = {};
  RowSquares squares = {};
  int32_t squared_frames = 0;  // how many frames `squares` has summed so far

  void add_next_squares(const Kernels& kernels);

  // Frame t's outputs as the denominator sees them. Boosted ones are written to `buffer`, [pdfs].
  const float* seen_row(int32_t t, float* buffer) const;
  // `total` is what the frame's posteriors add up to. `has_excess` is false if the frame's outputs
  // are known to be within the limit.
  template <class T>
  OutputRow<T> output_row(int32_t t, T total, bool has_excess) const {
    const bool reads_outputs = output_factor != 0 || (excess_factor != 0 && has_excess);
    return {out->row(sequence.index, t),
            reads_outputs ? sequence.y(t) : nullptr,
            1 / total,
            posterior_factor,
            output_factor,
            excess_factor};
  }
};

bool is_finite(const Kernels& kernels, const Sequence& sequence);

// Zeroes the frames from `first` on.
void clear_frames(const DerivView& out, int64_t index, int64_t first);

SequenceScore failed_score(Status status);

}  // namespace chaincore
