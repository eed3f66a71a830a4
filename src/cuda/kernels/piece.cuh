// What the sweeps and the posteriors' kernel have in common.
#pragma once

#include "cuda/kernels/lanes.cuh"
#include "cuda/plan/scaled_job.h"

namespace chaincore::cuda {

enum class Direction { kForward, kBackward };

// The frames begin to end - 1 of sequence b. It is empty if there is nothing to do.
struct Piece {
  int64_t b;
  int32_t begin, end, length;
};

// `index` counts within the launch, and may be past its last piece.
template <class T>
CHAINCORE_DEVICE Piece find_piece(const ScaledJob<T>& job, const Pieces& pieces, int64_t index) {
  const int64_t piece = pieces.first + (index < pieces.count ? index : 0);
  const int64_t b = pieces.sequences[piece / pieces.per_sequence];
  const int64_t begin = piece % pieces.per_sequence * pieces.frames, end = begin + pieces.frames;
  const int32_t length = job.batch.lengths[b];
  if (index >= pieces.count || !job.takes(b) || begin >= length) return {b, 0, 0, length};
  return {b, static_cast<int32_t>(begin), static_cast<int32_t>(end < length ? end : length),
          length};
}

// The kept row of alpha or of whole, a given number of frames into the piece.
template <class T>
CHAINCORE_DEVICE T* kept_row(const Kept<T>& kept, const Pieces& pieces, int64_t index,
                             Direction direction, int32_t frames_in, int32_t row_size) {
  const int64_t first = index * (int64_t{2} * pieces.frames + 1) +
                        (direction == Direction::kForward ? 0 : pieces.frames);
  return kept.rows + (first + frames_in) * row_size;
}

template <class Value>
CHAINCORE_DEVICE Value* at(Place place, const BlockMemory& memory, const Overflow& overflow) {
  std::byte* own = overflow.memory + blockIdx.x * memory.global_bytes();
  return reinterpret_cast<Value*>((place.is_shared ? shared_memory : own) + place.offset);
}

// Calls body(member, state) for each state of a bundle.
template <class Body>
CHAINCORE_DEVICE void for_each_member(const BundleShape& shape, int32_t bundle, Body body) {
#pragma unroll
  for (int member = 0; member < kBundleStates; ++member) {
    if (shape.has(bundle, member)) body(member, shape.first[member] + bundle);
  }
}

}  // namespace chaincore::cuda
