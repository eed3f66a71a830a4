// A sparse matrix stored a few rows at a time.
//
// States with the same phone context have nearly the same neighbours. Put four of them in a block,
// and one load of a neighbour's alpha serves four independent sums.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chaincore {

inline constexpr int kBlockRows = 4;

template <class T>
struct BlockMatrix {
  struct Column {
    T weights[kBlockRows];  // 0 where a row lacks this column
    int32_t index;
  };

  std::vector<int32_t> rows;          // [blocks][kBlockRows]: which rows each block holds
  std::vector<int32_t> first_column;  // [blocks + 1]
  std::vector<uint32_t> block_sizes;  // [blocks]: the same as counts, for a sweep from either end
  std::vector<Column> columns;        // each block has an even number, and at least two

  int64_t num_blocks() const { return std::ssize(rows) / kBlockRows; }
  std::span<const Column> block(int64_t b) const {
    return {columns.data() + first_column[b], columns.data() + first_column[b + 1]};
  }
};

struct MatrixEntry {
  int32_t row, column;
  double weight;
};

// `num_rows` is a multiple of kBlockRows. No entry repeats.
BlockMatrix<double> make_block_matrix(int32_t num_rows, int32_t num_columns,
                                      std::span<const MatrixEntry> entries);

}  // namespace chaincore
