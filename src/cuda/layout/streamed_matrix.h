// A sparse matrix laid out so that each warp reads its share as one stream of wide loads.
//
// Rows are sorted by length and cut into slices. In a slice, a short row has one lane and a long
// one up to 32, so that all lanes have about as many entries. A warp's slices follow each other
// with no gap, and a mark says where each ends. The rows' sums come out in that order, into slots.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cuda/runtime/arena.h"
#include "cuda/tuning.h"
#include "scaling/range.h"

namespace chaincore::cuda {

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
  const Stream* streams;        // [matrices][warps]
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

  // Orders the rows and entries for a block of `num_warps` warps. Padding reads `spare_column`.
  StreamedMatrix(int32_t num_rows, const std::vector<Entry>& entries, int32_t num_warps,
                 int32_t spare_column = 0);

  int32_t num_slots() const { return slices_.back().slot; }
  const std::vector<int32_t>& slots() const { return slots_; }  // [rows]

  // Any number of warps may read it, though the first number shares the work most evenly.
  template <class T, class Index>
  StreamedView<T, Index> put(Arena& arena, int32_t num_warps) const {
    return put_together<T, Index>({this, 1}, arena, num_warps);
  }

  // Several matrices in one view. The slots of each follow those of the one before.
  template <class T, class Index>
  static StreamedView<T, Index> put_together(std::span<const StreamedMatrix> matrices, Arena& arena,
                                             int32_t num_warps) {
    Streams streams;
    for (const StreamedMatrix& matrix : matrices) matrix.add_streams(streams, num_warps);
    const auto column = [](const Entry& entry) { return entry.column; };
    const auto weight = [](const Entry& entry) {
      return entry.weight < 0 ? entry.weight : as_weight<T>(entry.weight);
    };
    return {arena.put(streams.by_warp), arena.put(streams.marks),
            arena.put(in_chunks<Index>(streams.entries, column)),
            arena.put(in_chunks<T>(streams.entries, weight)), streams.num_slots};
  }

 private:
  // Where a slice begins. One more marks the end of the last.
  struct SliceStart {
    int64_t depth;
    int32_t slot;
  };
  struct Streams {
    std::vector<Stream> by_warp;
    std::vector<uint32_t> marks;
    std::vector<Entry> entries;  // [steps][kStepEntries][lanes]
    int32_t num_slots = 0;
  };

  size_t first_slice_of(int32_t warp, int32_t num_warps) const;
  void add_streams(Streams& streams, int32_t num_warps) const;

  template <class To, class Field>
  static std::vector<Chunk<To>> in_chunks(const std::vector<Entry>& entries, Field field) {
    constexpr int kSize = Chunk<To>::kSize;
    std::vector<Chunk<To>> chunks(entries.size() / kSize);
    for (size_t i = 0; i < entries.size(); ++i) {
      const size_t depth = i / kWarpSize, lane = i % kWarpSize;
      chunks[depth / kSize * kWarpSize + lane].at[depth % kSize] =
          static_cast<To>(field(entries[i]));
    }
    return chunks;
  }

  Entry padding_;
  std::vector<Entry> entries_;  // [depth][lanes], slice after slice
  std::vector<SliceStart> slices_{{0, 0}};
  std::vector<size_t> first_slices_{0};  // [warps + 1]
  std::vector<int32_t> slots_;
};

}  // namespace chaincore::cuda
