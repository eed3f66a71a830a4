// A sparse matrix laid out so that each warp reads its share as one stream of wide loads.
//
// Rows are sorted by length and cut into slices. In a slice, a short row has one lane and a long
// one up to 32, so that all lanes have about as many entries. A warp's slices follow each other
// with no gap, and a mark says where each ends. The rows' sums come out in that order, into slots.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/runtime/arena.h"
#include "cuda/tuning.h"

namespace chaincore::cuda {

// A lane takes this many entries at a time.
inline constexpr int kStepEntries = 8;
// An entry's mark is 0, or at the end of a slice, 1 + log2(lanes a row).
inline constexpr int kMarkBits = 32 / kStepEntries;

// What one load brings.
template <class Value>
struct alignas(16) Chunk {
  static constexpr int kSize = 16 / sizeof(Value);
  static constexpr int kPerStep = kStepEntries / kSize;
  Value at[kSize];
};

struct alignas(16) Stream {
  int32_t first_step, end_step, first_slot;
};

// Pointers are to device memory.
template <class T, class Index>
struct StreamedView {
  const Stream* streams;        // [warps]
  const uint32_t* marks;        // [steps]
  const Chunk<Index>* columns;  // [steps][chunks][lanes]
  const Chunk<T>* weights;      // [steps][chunks][lanes]; 0 in padding
  int32_t num_slots;
};

class StreamedMatrix {
 public:
  struct Entry {
    int32_t row, column;
    double weight;
  };

  // Lays the matrix out for a block of `num_warps` warps.
  StreamedMatrix(int32_t num_rows, const std::vector<Entry>& entries, int32_t num_warps);

  int32_t num_slots() const { return num_slots_; }
  const std::vector<int32_t>& slots() const { return slots_; }  // [rows]

  template <class T, class Index>
  StreamedView<T, Index> put(Arena& arena) const {
    return {arena.put(streams_), arena.put(marks_), arena.put(in_chunks<Index>(columns_)),
            arena.put(in_chunks<T>(weights_)), num_slots_};
  }

 private:
  template <class To, class From>
  static std::vector<Chunk<To>> in_chunks(const std::vector<From>& values) {
    constexpr int kSize = Chunk<To>::kSize;
    std::vector<Chunk<To>> chunks(values.size() / kSize);
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t depth = i / kWarpSize, lane = i % kWarpSize;
      chunks[depth / kSize * kWarpSize + lane].at[depth % kSize] = static_cast<To>(values[i]);
    }
    return chunks;
  }

  std::vector<Stream> streams_;
  std::vector<uint32_t> marks_;
  std::vector<int32_t> columns_;  // [steps][kStepEntries][lanes]
  std::vector<double> weights_;   // likewise
  std::vector<int32_t> slots_;
  int32_t num_slots_ = 0;
};

}  // namespace chaincore::cuda
