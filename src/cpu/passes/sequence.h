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
  double boost = 0;

  bool is_scored = false;
  SequenceScore score = {};
  RowSquares squares = {};
  int32_t squared_frames = 0;  // how many frames `squares` has summed so far

  void add_next_squares(const Kernels& kernels, bool clamp_outputs);

  // Calls take(pdf, output) for each output of frame t that the boost changes. In float32, such an
  // output would be rounded the same way on every frame, and the errors would add up.
  void for_each_boosted(int32_t t, auto take) const {
    if (!boosted_by) return;
    for (const auto [pdf, posterior] : boosted_by->frame(t)) {
      take(pdf, sequence.y(t)[pdf] - boost * posterior);
    }
  }
  // `total` is what the frame's posteriors add up to. `has_outliers` may be false only if the
  // frame is known to have none.
  template <class T>
  OutputRow<T> output_row(int32_t t, T total, bool has_outliers) const {
    const bool reads_outputs = output_factor != 0 || has_outliers;
    return {out->row(sequence.index, t),
            reads_outputs ? sequence.y(t) : nullptr,
            1 / total,
            posterior_factor,
            output_factor,
            excess_factor};
  }
};

// Whether none is NaN or +inf.
bool has_usable_outputs(const Kernels& kernels, const Sequence& sequence);

// Zeroes the frames from `first` on.
void clear_frames(const DerivView& out, int64_t index, int64_t first);

SequenceScore failed_score(Status status);

}  // namespace chaincore
