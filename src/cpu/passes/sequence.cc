#include "cpu/passes/sequence.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace chaincore {
namespace {

// Adds frame t's squares. The sums are finite if and only if all the outputs are.
void add_squares(const Kernels& kernels, const Sequence& sequence, int32_t t, RowSquares& squares) {
  const RowSquares row = kernels.sum_squares(sequence.y(t), sequence.num_pdfs());
  if (std::isfinite(row.outputs)) {
    squares.outputs += row.outputs;
    squares.excess += row.excess;
    return;
  }
  // A finite output may have a square that only float64 holds.
  for (const double y : std::span(sequence.y(t), sequence.num_pdfs())) {
    const double excess = std::max(std::abs(y) - kOutputLimit, 0.0);
    squares.outputs += y * y;
    squares.excess += excess * excess;
  }
}

}  // namespace

const float* DenominatorJob::seen_row(int32_t t, float* buffer) const {
  if (!boosted_by) return sequence.y(t);
  std::copy_n(sequence.y(t), sequence.num_pdfs(), buffer);
  boosted_by->add_to(buffer, t, -boost);
  return buffer;
}

void DenominatorJob::add_next_squares(const Kernels& kernels) {
  add_squares(kernels, sequence, squared_frames++, squares);
}

bool is_finite(const Kernels& kernels, const Sequence& sequence) {
  RowSquares squares;
  for (int32_t t = 0; t < sequence.length; ++t) add_squares(kernels, sequence, t, squares);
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
