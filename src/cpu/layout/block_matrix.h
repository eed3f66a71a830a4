// A sparse matrix stored a few rows at a time.
//
// States with the same phone context have nearly the same neighbours. Put four of them in a block,
// and one load of a neighbour's alpha serves four independent sums.
//
// The rows of a pruned bigram share few columns, so most of such a block's weights would be 0. In
// that case the matrix is made thin: a block holds rows of one length, and each reads its own.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chaincore {

inline constexpr int kBlockRows = 4;

struct BlockMatrix {
  struct Column {
    double weights[kBlockRows];  // 0 where a row lacks this column
    int32_t index;
  };

  std::vector<int32_t> rows;             // [blocks][kBlockRows]: which rows each block holds
  std::vector<int32_t> first_column{0};  // [blocks + 1]
  std::vector<Column> columns;           // each block has an even number, and at least two
  // If this is set, a block's columns serve its rows in turn, one row each, and each row has an
  // even number of them.
  bool is_thin = false;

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
BlockMatrix make_block_matrix(int32_t num_rows, int32_t num_columns,
                              std::span<const MatrixEntry> entries);

}  // namespace chaincore
