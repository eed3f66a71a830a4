// A BlockMatrix, or its transpose, times a tile: the innermost loops of the denominator.
#pragma once

#include <ranges>
#include <span>

#include "cpu/layout/block_matrix.h"
#include "cpu/simd/lanes.h"

namespace chaincore::CHAINCORE_ISA {

// Some of a block's columns: an even number.
template <class T>
using Columns = std::span<const typename BlockMatrix<T>::Column>;

inline constexpr int kPrefetchedColumns = 64;  // how far ahead of a sweep the matrix is fetched

template <class T>
struct Block {
  int64_t first_row;
  Columns<T> columns;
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
  const auto* begin = matrix.columns.data();
  for (int64_t first_row = 0; const uint32_t size : matrix.block_sizes) {
    visit(Block<T>{first_row, {begin, size}});
    first_row += kBlockRows;
    begin += size;
  }
}

template <class T, class Visit>
CHAINCORE_INLINE void for_each_block_backwards(const BlockMatrix<T>& matrix, Visit visit) {
  const auto* begin = matrix.columns.data() + matrix.columns.size();
  for (int64_t first_row = std::ssize(matrix.rows);
       const uint32_t size : std::views::reverse(matrix.block_sizes)) {
    first_row -= kBlockRows;
    begin -= size;
    visit(Block<T>{first_row, {begin, size}});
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

template <class T, int W>
CHAINCORE_INLINE auto times_column(const typename BlockMatrix<T>::Column& column,
                                   const Lanes<T, W>* tile) {
  const Lanes<T, W> value = tile[column.index];
  if constexpr (W == 1) {
    return value.parts[0] * load<Lanes<T, kBlockRows>>(column.weights);
  } else {
    BlockRows<T, W> products;
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) products.rows[r] = column.weights[r] * value;
    return products;
  }
}

// The even columns and the odd ones have sums of their own, which halves each chain of additions.
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_few(Columns<T> columns, const Lanes<T, W>* tile) {
  const auto *begin = columns.data(), *end = begin + columns.size();
  auto even = times_column(begin[0], tile);
  if constexpr (2 * kBlockRows * Lanes<T, W>::kParts < kRegisters) {
    auto odd = times_column(begin[1], tile);
    for (const auto* pair = begin + 2; pair != end; pair += 2) {
      prefetch(pair + kPrefetchedColumns);
      add_column(pair[0], tile, even);
      add_column(pair[1], tile, odd);
    }
    even += odd;
  } else {
    for (const auto* pair = begin + 2; pair != end; pair += 2) add_column(pair[0], tile, even);
    auto odd = times_column(begin[1], tile);
    for (const auto* pair = begin + 2; pair != end; pair += 2) add_column(pair[1], tile, odd);
    even += odd;
  }
  return __builtin_bit_cast(BlockRows<T, W>, even);
}

// A running float32 sum drops the terms below 3e-8 of it, and over many frames that adds up. So a
// run has at most this many terms, and is split between an even and an odd sum.
inline constexpr size_t kLongestRunningSum = 16;

template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_some(Columns<T> columns, const Lanes<T, W>* tile) {
  size_t done = (columns.size() - 1) % kLongestRunningSum + 1;
  BlockRows<T, W> sums = gather_few<T>(columns.first(done), tile);
  for (; done < columns.size(); done += kLongestRunningSum) {
    sums += gather_few<T>(columns.subspan(done, kLongestRunningSum), tile);
  }
  return sums;
}

inline constexpr size_t kMostInTwoLevels = 8 * kLongestRunningSum;

// Sums each half of the columns separately, so that rounding hardly grows with the number of arcs
// into a state.
template <class T, int W>
[[gnu::noinline]] BlockRows<T, W> gather_many(Columns<T> columns, const Lanes<T, W>* tile) {
  if (columns.size() <= kMostInTwoLevels) return gather_some<T>(columns, tile);
  const size_t half = columns.size() / 4 * 2;
  BlockRows<T, W> sums = gather_many<T>(columns.first(half), tile);
  sums += gather_many<T>(columns.subspan(half), tile);
  return sums;
}

// rows[r] = sum over columns of weights[r] * tile[index]
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather(const Block<T>& block, const Lanes<T, W>* tile) {
  if constexpr (sizeof(T) == sizeof(double)) return gather_few<T>(block.columns, tile);
  if (block.columns.size() > kMostInTwoLevels) [[unlikely]] {
    return gather_many<T>(block.columns, tile);
  }
  return gather_some<T>(block.columns, tile);
}

// tile[index] += sum over rows of weights[r] * rows[r], from the last column to the first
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
  const auto* end = block.columns.data() + block.columns.size();
  do {
    prefetch(end - kPrefetchedColumns);
    add_to_column(*--end);
    add_to_column(*--end);
  } while (end != block.columns.data());
}

}  // namespace chaincore::CHAINCORE_ISA
