// Keeps the backward pass's sums short.
//
// That pass adds to a source's beta once for each block that has it as a column, and a long running
// sum drops its small terms. So after each stretch of blocks, the betas that have taken many terms
// are settled: moved, without loss, into a second sum.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/layout/block_matrix.h"
#include "cpu/layout/spares.h"

namespace chaincore {

struct Settling {
  static constexpr int kStretchBlocks = 16;
  struct Move {
    int32_t slot, second_sum;
  };

  std::vector<int32_t> first_move;  // [stretches + 1], from the last stretch to the first
  std::vector<Move> moves;
  std::vector<int32_t> columns;  // [second sums]
};

Settling plan_settling(const BlockMatrix& matrix, int32_t num_columns, const Spares& spares);

}  // namespace chaincore
