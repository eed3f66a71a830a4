// A TileMatrix, or its transpose, times a tile: the innermost loops of the denominator.
#pragma once

#include <ranges>
#include <span>
#include <type_traits>

#include "cpu/layout/tile_matrix.h"
#include "cpu/simd/lanes.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr int kPrefetchedColumns = 64;  // how far ahead of a sweep the matrix is fetched

template <class Column>
struct Block {
  int64_t first_row;
  std::span<const Column> columns;  // an even number
  bool is_large;                    // as in its matrix
};

template <class T, int W>
struct BlockRows {
  Lanes<T, W> rows[kBlockRows];

  CHAINCORE_INLINE void operator+=(const BlockRows& other) {
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) rows[r] += other.rows[r];
  }
};

// A sweep is compiled for each kind of column, so that no block has to ask for its kind.
template <class T, class Visit>
CHAINCORE_INLINE void for_each_block(const TileMatrix<T>& matrix, Visit visit) {
  const auto sweep = [&]<class Column>(const std::vector<Column>& columns) CHAINCORE_STEP {
    const bool is_large = matrix.is_large;
    const Column* begin = columns.data() + matrix.kPadding;
    for (int64_t first_row = 0; const uint32_t size : matrix.block_sizes) {
      visit(Block<Column>{first_row, {begin, size}, is_large});
      first_row += kBlockRows;
      begin += size;
    }
  };
  matrix.shared.empty() ? sweep(matrix.thin) : sweep(matrix.shared);
}

template <class T, class Visit>
CHAINCORE_INLINE void for_each_block_backwards(const TileMatrix<T>& matrix, Visit visit) {
  const auto sweep = [&]<class Column>(const std::vector<Column>& columns) CHAINCORE_STEP {
    const bool is_large = matrix.is_large;
    const Column* begin = columns.data() + columns.size() - matrix.kPadding;
    for (int64_t first_row = std::ssize(matrix.block_sizes) * kBlockRows;
         const uint32_t size : std::views::reverse(matrix.block_sizes)) {
      first_row -= kBlockRows;
      begin -= size;
      visit(Block<Column>{first_row, {begin, size}, is_large});
    }
  };
  matrix.shared.empty() ? sweep(matrix.thin) : sweep(matrix.shared);
}

// The value that row r of a block reads for a column.
template <class T>
CHAINCORE_INLINE int32_t index_for(const SharedColumn<T>& column, int) {
  return column.index;
}
template <class T>
CHAINCORE_INLINE int32_t index_for(const ThinColumn<T>& column, int r) {
  return column.indices[r];
}

// With only one sequence, the SIMD lanes hold the block's rows instead.
template <class T>
CHAINCORE_INLINE Lanes<T, kBlockRows> values_by_row(const auto& column, const Lanes<T, 1>* tile) {
  T values[kBlockRows];
  CHAINCORE_UNROLL
  for (int r = 0; r < kBlockRows; ++r) values[r] = tile[index_for(column, r)].parts[0];
  return load<Lanes<T, kBlockRows>>(values);
}
template <class T>
CHAINCORE_INLINE Lanes<T, kBlockRows> values_by_row(const SharedColumn<T>& column,
                                                    const Lanes<T, 1>* tile) {
  return Lanes<T, kBlockRows>::all(tile[column.index].parts[0]);
}

template <class T, int W>
CHAINCORE_INLINE void add_column(const auto& column, const Lanes<T, W>* tile, auto& sums) {
  if constexpr (W == 1) {
    sums =
        multiply_add(values_by_row(column, tile), load<Lanes<T, kBlockRows>>(column.weights), sums);
  } else {
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      sums.rows[r] = multiply_add(column.weights[r], tile[index_for(column, r)], sums.rows[r]);
    }
  }
}

template <class T, int W>
CHAINCORE_INLINE auto times_column(const auto& column, const Lanes<T, W>* tile) {
  if constexpr (W == 1) {
    return values_by_row(column, tile) * load<Lanes<T, kBlockRows>>(column.weights);
  } else {
    BlockRows<T, W> products;
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      products.rows[r] = column.weights[r] * tile[index_for(column, r)];
    }
    return products;
  }
}

// Where a value takes several registers, a shared column has so many instructions that the
// processor does not reach the later columns' loads early enough by itself.
template <class Column, class T, int W>
CHAINCORE_INLINE void prefetch_values(const Column* pair, const Lanes<T, W>* tile) {
  if constexpr (std::is_same_v<Column, SharedColumn<T>> && Lanes<T, W>::kParts > 1) {
    prefetch(tile + pair[0].index);
    prefetch(tile + pair[1].index);
  }
}

// The even columns and the odd ones have sums of their own, which halves each chain of additions.
template <class Column, class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_few(std::span<const Column> columns,
                                            const Lanes<T, W>* tile, bool is_large) {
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
    for (const auto* pair = begin + 2; pair != end; pair += 2) {
      if (is_large) {
        prefetch(pair + kPrefetchedColumns);
        prefetch_values(pair + kColumnsAhead, tile);
      }
      add_column(pair[0], tile, even);
    }
    auto odd = times_column(begin[1], tile);
    for (const auto* pair = begin + 2; pair != end; pair += 2) add_column(pair[1], tile, odd);
    even += odd;
  }
  return __builtin_bit_cast(BlockRows<T, W>, even);
}

// A running float32 sum drops the terms below 3e-8 of it, and over many frames that adds up. So a
// run has at most this many terms, and is split between an even and an odd sum.
inline constexpr size_t kLongestRunningSum = 16;

template <class Column, class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather_some(std::span<const Column> columns,
                                             const Lanes<T, W>* tile, bool is_large) {
  size_t done = (columns.size() - 1) % kLongestRunningSum + 1;
  BlockRows<T, W> sums = gather_few(columns.first(done), tile, is_large);
  for (; done < columns.size(); done += kLongestRunningSum) {
    sums += gather_few(columns.subspan(done, kLongestRunningSum), tile, is_large);
  }
  return sums;
}

inline constexpr size_t kMostInTwoLevels = 8 * kLongestRunningSum;

// Sums each half of the columns separately, so that rounding hardly grows with the number of arcs
// into a state.
template <class Column, class T, int W>
[[gnu::noinline]] BlockRows<T, W> gather_many(std::span<const Column> columns,
                                              const Lanes<T, W>* tile, bool is_large) {
  if constexpr (sizeof(T) == sizeof(double)) return gather_few(columns, tile, is_large);
  if (columns.size() <= kMostInTwoLevels) return gather_some(columns, tile, is_large);
  const size_t half = columns.size() / 4 * 2;
  BlockRows<T, W> sums = gather_many(columns.first(half), tile, is_large);
  sums += gather_many(columns.subspan(half), tile, is_large);
  return sums;
}

// rows[r] = sum over columns of weights[r] * tile[index]
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather(const Block<SharedColumn<T>>& block,
                                        const Lanes<T, W>* tile) {
  if constexpr (sizeof(T) == sizeof(double)) return gather_few(block.columns, tile, block.is_large);
  if (block.columns.size() > kMostInTwoLevels) [[unlikely]] {
    return gather_many(block.columns, tile, block.is_large);
  }
  return gather_some(block.columns, tile, block.is_large);
}
template <class T, int W>
CHAINCORE_INLINE BlockRows<T, W> gather(const Block<ThinColumn<T>>& block,
                                        const Lanes<T, W>* tile) {
  return gather_many(block.columns, tile, block.is_large);
}

template <class T, int W>
CHAINCORE_INLINE void add_to_column(const SharedColumn<T>& column, const BlockRows<T, W>& values,
                                    Lanes<T, W>* tile) {
  // The tile's value is added last, so that a cache miss holds up one instruction and not four.
  Lanes<T, W> sum = column.weights[0] * values.rows[0];
  CHAINCORE_UNROLL
  for (int r = 1; r < kBlockRows; ++r) sum = multiply_add(column.weights[r], values.rows[r], sum);
  tile[column.index] += sum;
}
template <class T, int W>
CHAINCORE_INLINE void add_to_column(const ThinColumn<T>& column, const BlockRows<T, W>& values,
                                    Lanes<T, W>* tile) {
  CHAINCORE_UNROLL
  for (int r = 0; r < kBlockRows; ++r) {
    Lanes<T, W>& sum = tile[column.indices[r]];
    sum = multiply_add(column.weights[r], values.rows[r], sum);
  }
}

// tile[index] += sum over rows of weights[r] * rows[r], from the last column to the first
template <class Column, class T, int W>
CHAINCORE_INLINE void scatter(const Block<Column>& block, const BlockRows<T, W>& values,
                              Lanes<T, W>* tile) {
  const Column* end = block.columns.data() + block.columns.size();
  do {
    prefetch(end - kPrefetchedColumns);
    if (block.is_large) prefetch_values(end - kColumnsAhead, tile);
    add_to_column(*--end, values, tile);
    add_to_column(*--end, values, tile);
  } while (end != block.columns.data());
}

}  // namespace chaincore::CHAINCORE_ISA
