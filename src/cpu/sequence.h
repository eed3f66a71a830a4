// One sequence's share of a call.
#pragma once

#include <cstdint>

#include "chaincore/batch_view.h"
#include "chaincore/objective.h"
#include "cpu/kernels.h"
#include "cpu/sparse_posteriors.h"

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
  // Its valid frames get posterior_factor * posteriors + output_factor * y + excess_factor *
  // excess.
  const DerivView* out = nullptr;
  float posterior_factor = 1, output_factor = 0, excess_factor = 0;
  const SparsePosteriors* boosted_by = nullptr;
  float boost = 0;

  bool is_scored = false;
  SequenceScore score = {};
  RowSquares squares = {};
  int32_t squared_frames = 0;  // the first so many are in `squares`

  void add_next_squares(const Kernels& kernels);

  // The outputs as the denominator sees them; in `buffer`, [pdfs], if they are boosted.
  const float* seen_row(int32_t t, float* buffer) const;
  // `total` is what the frame's posteriors add up to. Without `has_excess`, its outputs are all
  // within the limit.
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
