// Every constant that trades one kind of speed or memory for another. They were chosen by counting
// the kernels' work, and none has been tuned on a card.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace chaincore::cuda {

inline constexpr int32_t kWarpSize = 32;

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// Shared memory starts with 8 bytes for each warp, through which a block adds up.
inline constexpr size_t kReductionBytes = 32 * 8;

// A block's size in whole warps, such that each thread gets a few items. Where a block adds up
// floats, `items` must not depend on the batch, since the size sets the order of the sums.
constexpr int32_t threads_for(int64_t items, int32_t most) {
  const int64_t warps = items / (4 * kWarpSize) + 1;
  return static_cast<int32_t>(std::clamp<int64_t>(warps * kWarpSize, 2 * kWarpSize, most));
}

// The kernels that go through the outputs row by row.

inline constexpr int32_t kMostRowThreads = 256;  // where a block takes a row
inline constexpr int32_t kRowWarps = 4;          // in a block, where a warp takes a row
inline constexpr int64_t kMostRowBlocks = 1 << 16;
// The loads that a thread starts before it waits for the first.
inline constexpr int kSurveyLoads = 16, kRowLoads = 4;

// The numerator.

// A sweep has a thread for each state, within these bounds. More would leave too few registers.
inline constexpr int32_t kFewestNumeratorThreads = 128, kMostNumeratorThreads = 896;
// A thread keeps this many of its state's arcs in registers, and on each frame reads any others
// a few at a time.
inline constexpr int kArcsInRegisters = 4, kArcsAtOnce = 2;
// A sweep brings the outputs of this many frames into shared memory at a time.
inline constexpr int kStagedFrames = 16, kStagingLoads = 8;
// A sequence whose alphas and betas would take more goes to the exact pass, which has checkpoints.
inline constexpr size_t kMostKeptBytes = 256 << 20;
inline constexpr int32_t kTokenThreads = 128;  // these turn a sequence's tokens into a graph

// The denominator's scaled passes.

// A compact graph has 16-bit indices, and a sweep's two busiest arrays fit in shared memory.
template <class Index>
inline constexpr bool kIsCompact = sizeof(Index) == 2;
// A compact graph in float32 leaves its kernels the most registers and shared memory to spare.
template <class T, class Index>
inline constexpr bool kIsLean = kIsCompact<Index> && sizeof(T) == sizeof(float);

// More threads or blocks would leave each thread too few registers.
template <class T, class Index>
inline constexpr int32_t kMostSweepThreads = kIsLean<T, Index>            ? 640
                                             : sizeof(T) == sizeof(float) ? 512
                                                                          : 384;
inline constexpr int32_t kMostPosteriorThreads = 256;
template <class T, class Index>
inline constexpr int32_t kPosteriorBlocksAtOnce = kIsLean<T, Index> ? 3 : 2;
// The sequences that a block may sweep side by side. Two halve the reads of the graph, which are
// the limit once all multiprocessors are busy. They leave no registers for junctions.
template <class T, class Index>
inline constexpr int kMostLanes = kIsLean<T, Index> ? 2 : 1;
// The loads that a thread starts before it waits for the first.
inline constexpr int kSweepLoads = 6, kBundleLoads = 3, kStrayLoads = 2;
inline constexpr int kPosteriorLoads = 8, kBoostedLoads = 2;
// A block goes on to further tasks when a launch has more than this many for each multiprocessor.
// Fewer are launched where each needs global memory of its own.
inline constexpr int64_t kBlocksPerProcessor = 8, kOverflowingBlocksPerProcessor = 2;

inline constexpr int kBundleStates = 4;
// A lane takes this many of a matrix's entries at a time.
inline constexpr int kStepEntries = 8;
// The most entries of a row that one lane takes, unless the row already has a whole warp.
inline constexpr int64_t kLongestShare = 32;
// How many of a row's entries are tried for one that reads a free bank of shared memory.
inline constexpr size_t kMostCandidates = 64;

// The exact pass.

inline constexpr int32_t kExactNumeratorThreads = 128, kMostExactThreads = 512;

// The budget of a pass that is seldom needed, and shares `bytes` of memory with the usual one.
constexpr size_t little_more_than(size_t bytes, size_t whole_budget) {
  return std::min(whole_budget, std::max<size_t>(bytes + bytes / 16, 64 << 20));
}

// The smallest page-locked buffer for uploads.
inline constexpr size_t kSmallestStagingBytes = 1 << 16;

}  // namespace chaincore::cuda
