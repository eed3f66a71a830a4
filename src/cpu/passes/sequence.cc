#include "cpu/passes/sequence.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "scaling/outputs.h"

namespace chaincore {
namespace {

// Adds frame t's squares. The sums are finite if and only if all the outputs are usable.
void add_squares(const Kernels& kernels, const Sequence& sequence, int32_t t, bool clamp_outputs,
                 RowSquares& squares) {
  const RowSquares row = kernels.sum_squares(sequence.y(t), sequence.num_pdfs(), clamp_outputs);
  squares.has_outliers |= row.has_outliers;
  if (std::isfinite(row.outputs)) {
    squares.outputs += row.outputs;
    squares.excess += row.excess;
    return;
  }
  // A finite output may have a square that only float64 holds.
  for (const float output : std::span(sequence.y(t), sequence.num_pdfs())) {
    const double y = penalized(output, clamp_outputs);
    const double excess = clamp_outputs ? std::max(std::abs(y) - kOutputLimit, 0.0) : 0;
    squares.outputs += y * y;
    squares.excess += excess * excess;
  }
}

}  // namespace

void DenominatorJob::add_next_squares(const Kernels& kernels, bool clamp_outputs) {
  add_squares(kernels, sequence, squared_frames++, clamp_outputs, squares);
}

bool has_usable_outputs(const Kernels& kernels, const Sequence& sequence) {
  RowSquares squares;
  for (int32_t t = 0; t < sequence.length; ++t) {
    add_squares(kernels, sequence, t, /*clamp_outputs=*/false, squares);
  }
  return std::isfinite(squares.outputs);
}

void clear_frames(const DerivView& out, int64_t index, int64_t first) {
  if (!out.data) return;
  if (out.frame_stride == out.pdfs) {  // one long fill need not read the memory first
    std::fill(out.row(index, first), out.row(index, out.frames), 0.0f);
    return;
  }
  for (int64_t t = first; t < out.frames; ++t) std::fill_n(out.row(index, t), out.pdfs, 0.0f);
}

SequenceScore failed_score(Status status) {
  return {status == Status::kNoPath ? kLogZero : std::nan(""), status};
}

}  // namespace chaincore
