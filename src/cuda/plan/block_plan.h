// Which alphas a block of the exact pass keeps for its backward pass, and how many blocks the
// memory allows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "checkpoints.h"

namespace chaincore::cuda {

// Each block takes one sequence after another, in scratch memory of its own.
struct BlockPlan {
  Checkpoints store;
  int32_t blocks;
  size_t block_bytes;

  constexpr size_t bytes() const { return blocks * block_bytes; }
};

struct PassShape {
  int64_t batch;
  int32_t frames;
  bool with_posteriors;
};

// Keeps to the budget, unless a single block with checkpoints is beyond it.
template <class BytesOfBlock>
BlockPlan plan_blocks(const PassShape& shape, size_t budget, BytesOfBlock bytes_of_block) {
  Checkpoints store{shape.with_posteriors ? 1 : 0};
  if (shape.with_posteriors && bytes_of_block(store) > budget / shape.batch) {
    store = Checkpoints::fewest(shape.frames);
  }
  const size_t block_bytes = bytes_of_block(store);
  const size_t most_blocks = std::min<int64_t>(shape.batch, INT32_MAX);
  const size_t blocks = std::clamp<size_t>(budget / block_bytes, 1, most_blocks);
  return {store, static_cast<int32_t>(blocks), block_bytes};
}

}  // namespace chaincore::cuda
