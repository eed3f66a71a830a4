// The shape of a block, as both the host and the kernels know it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace chaincore::cuda {

inline constexpr int32_t kWarpSize = 32;

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// Shared memory starts with 8 bytes for each warp, through which a block adds up.
inline constexpr size_t kReductionBytes = 32 * 8;

// A block's size in whole warps, such that each thread gets a few items. It must not depend on the
// batch, since it sets the order of the sums, and so the last bits of a sequence's result.
inline int32_t threads_for(int64_t items, int32_t most) {
  const int64_t warps = items / (4 * kWarpSize) + 1;
  return static_cast<int32_t>(std::clamp<int64_t>(warps * kWarpSize, 2 * kWarpSize, most));
}

}  // namespace chaincore::cuda
