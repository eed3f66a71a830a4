// Decides which sequences run side by side.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chaincore {

using Tile = std::vector<int64_t>;  // indexes into the batch

struct TilingOptions {
  int num_threads;
  int vector_lanes;  // floats in a register
  bool can_share;    // two threads can take a tile from its two ends
};

// Tiles of sequences of like length, the costliest first. Wide tiles do more per instruction,
// narrow ones waste fewer lanes and feed more threads; this weighs the two.
std::vector<Tile> plan_tiles(std::span<const int32_t> lengths, const TilingOptions& options);

}  // namespace chaincore
