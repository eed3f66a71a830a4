// Lets a pass keep one frame of alpha or beta, and overwrite it state by state.
//
// The forward pass overwrites a state's alpha when it comes to the state's row. If later blocks
// still have that state as a column, they read the old alpha from a spare slot. The backward pass
// takes the blocks in the opposite order, so those blocks come first, and add to the spare. A spare
// serves one state after another, and few are needed at once.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/layout/block_matrix.h"

namespace chaincore {

struct Spares {
  std::vector<int32_t> of_state;  // the states that need none share one that no block uses
  int32_t end_slot;

  // Where a block finds a column.
  int32_t slot(int32_t column, int64_t block) const {
    return column < block * kBlockRows ? of_state[column] : column;
  }
};

// The matrix's first columns are its rows' states, in the same order. Spares follow all columns.
Spares assign_spares(const BlockMatrix& matrix, int32_t num_columns);

}  // namespace chaincore
