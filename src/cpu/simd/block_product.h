// A BlockMatrix, or its transpose, times a tile: the innermost loops of the denominator.
#pragma once

#include <type_traits>

#include "cpu/simd/lanes.h"
#include "graph/block_matrix.h"

namespace chaincore::CHAINCORE_ISA {

template <class T>
struct Block {
  int64_t first_row;
  const typename BlockMatrix<T>::Column *begin, *end;
};

template <class T, int W>
struct BlockRows {
  Lanes<T, W> rows[kBlockRows];

  CHAINCORE_INLINE void operator+=(const BlockRows& other) {
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) rows[r] += other.rows[r];
  }
};

template <class T, class Visit>
CHAINCORE_INLINE void for_each_block(const BlockMatrix<T>& matrix, Visit visit) {
  const auto* columns = matrix.columns.data();
  const int32_t* first_column = matrix.first_column.data();
  for (int64_t b = 0, count = std::ssize(matrix.rows) / kBlockRows; b < count; ++b) {
    visit(Block<T>{b * kBlockRows, columns + first_column[b], columns + first_column[b + 1]});
  }
}

template <class T, int W>
CHAINCORE_INLINE void add_column(const typename BlockMatrix<T>::Column& column,
                                 const Lanes<T, W>* tile, BlockRows<T, W>& sums) {
  const Lanes<T, W> value = tile[column.index];
  CHAINCORE_UNROLL
  for (int r = 0; r < kBlockRows; ++r)
    sums.rows[r] = multiply_add(column.weights[r], value, sums.rows[r]);
}

// With only one sequence, the SIMD lanes hold the block's rows instead.
template <class T>
CHAINCORE_INLINE void add_column(const typename BlockMatrix<T>::Column& column,
                                 const Lanes<T, 1>* tile, Lanes<T, kBlockRows>& sums) {
  sums =
      multiply_add(tile[column.index].parts[0], load<Lanes<T, kBlockRows>>(column.weights), sums);
}

// The even columns and the odd ones have sums of their own, which halves each chain of additions.
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_few(const Block<T>& block, const Lanes<T, W>* tile) {
  std::conditional_t<W == 1, Lanes<T, kBlockRows>, BlockRows<T, W>> even{}, odd{};
  if constexpr (2 * kBlockRows * Lanes<T, W>::kParts < kRegisters) {
    for (const auto* pair = block.begin; pair != block.end; pair += 2) {
      add_column(pair[0], tile, even);
      add_column(pair[1], tile, odd);
    }
  } else {
    for (const auto* pair = block.begin; pair != block.end; pair += 2)
      add_column(pair[0], tile, even);
    for (const auto* pair = block.begin; pair != block.end; pair += 2)
      add_column(pair[1], tile, odd);
  }
  even += odd;
  return __builtin_bit_cast(BlockRows<T, W>, even);
}

// A running float32 sum drops the terms below 3e-8 of it, and over many frames that adds up. So a
// run has at most this many terms, and is split between an even and an odd sum.
inline constexpr int kLongestRunningSum = 16;

template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_some(const Block<T>& block, const Lanes<T, W>* tile) {
  Block<T> part = block;
  part.end = part.begin + (block.end - block.begin) % kLongestRunningSum;
  BlockRows<T, W> sums = gather_few(part, tile);
  while (part.end != block.end) {
    part = {block.first_row, part.end, part.end + kLongestRunningSum};
    sums += gather_few(part, tile);
  }
  return sums;
}

inline constexpr int kMostInTwoLevels = 8 * kLongestRunningSum;

// Sums each half of the columns separately, so that rounding hardly grows with the number of arcs
// into a state.
template <class T, int W>
[[gnu::noinline]] BlockRows<T, W> gather_many(Block<T> block, const Lanes<T, W>* tile) {
  if (block.end - block.begin <= kMostInTwoLevels) return gather_some(block, tile);
  Block<T> rest = block;
  block.end = rest.begin += (block.end - block.begin) / 4 * 2;
  BlockRows<T, W> sums = gather_many(block, tile);
  sums += gather_many(rest, tile);
  return sums;
}

// rows[r] = sum over columns of weights[r] * tile[index]
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather(const Block<T>& block, const Lanes<T, W>* tile) {
  if constexpr (sizeof(T) == sizeof(double)) return gather_few(block, tile);
  if (block.end - block.begin > kMostInTwoLevels) [[unlikely]] {
    return gather_many(block, tile);
  }
  return gather_some(block, tile);
}

// tile[index] += sum over rows of weights[r] * rows[r]
template <class T, int W>
CHAINCORE_INLINE void scatter(const Block<T>& block, const BlockRows<T, W>& values,
                              Lanes<T, W>* tile) {
  const auto add_to_column = [&](const auto& column) CHAINCORE_STEP {
    // The tile's value is added last, so that a cache miss holds up one instruction and not four.
    Lanes<T, W> sum = column.weights[0] * values.rows[0];
    CHAINCORE_UNROLL
    for (int r = 1; r < kBlockRows; ++r) sum = multiply_add(column.weights[r], values.rows[r], sum);
    tile[column.index] += sum;
  };
  for (const auto* pair = block.begin; pair != block.end; pair += 2) {
    add_to_column(pair[0]);
    add_to_column(pair[1]);
  }
}

}  // namespace chaincore::CHAINCORE_ISA
