#include "cpu/layout/block_matrix.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "cpu/layout/regroup.h"
#include "graph/buckets.h"

namespace chaincore {
namespace {

std::vector<int32_t> longest_first(int32_t num_rows, const Buckets& by_row) {
  std::vector<int32_t> rows(num_rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(), [&](int32_t row) { return by_row[row].size(); });
  return rows;
}

// Greedily groups rows that share columns. Each block starts next to the one before, so that the
// states which they gather are still in the cache.
class RowGrouper {
 public:
  RowGrouper(int32_t num_rows, int32_t num_columns, std::span<const MatrixEntry> entries,
             const Buckets& by_row)
      : entries_(entries),
        by_row_(by_row),
        free_rows_of_column_(num_columns),
        longest_first_(longest_first(num_rows, by_row)),
        is_taken_(num_rows),
        shared_columns_(num_rows),
        column_block_(num_columns, -1) {
    for (const MatrixEntry& entry : entries)
      free_rows_of_column_[entry.column].push_back(entry.row);
  }

  RowGroup next_block() {
    RowGroup block{best_candidate(/*length_penalty=*/0)};
    for (const int32_t row : candidates_) shared_columns_[row] = 0;
    candidates_.clear();
    for (int r = 0; r < kBlockRows; ++r) {
      if (r > 0) block[r] = best_candidate(/*length_penalty=*/1);
      is_taken_[block[r]] = true;
      count_shared_columns(block[r]);
    }
    ++num_blocks_;
    return block;
  }

 private:
  // Caps the search on dense graphs, where any rows will do.
  static constexpr size_t kMostRowsPerColumn = 64;

  int32_t length(int32_t row) const { return static_cast<int32_t>(by_row_[row].size()); }

  // For each column that `row` adds to the block, counts one shared column for every free row that
  // also has it.
  void count_shared_columns(int32_t row) {
    for (const int32_t entry : by_row_[row]) {
      const int32_t column = entries_[entry].column;
      if (std::exchange(column_block_[column], num_blocks_) == num_blocks_) continue;
      std::vector<int32_t>& rows = free_rows_of_column_[column];
      for (size_t i = 0; i < std::min(rows.size(), kMostRowsPerColumn);) {
        if (is_taken_[rows[i]]) {
          rows[i] = rows.back();
          rows.pop_back();
          continue;
        }
        if (shared_columns_[rows[i]]++ == 0) candidates_.push_back(rows[i]);
        ++i;
      }
    }
  }

  // The free row with the most columns in the block and, if penalised, the fewest outside it.
  int32_t best_candidate(int length_penalty) {
    const auto gain = [&](int32_t row) {
      return 3 * shared_columns_[row] - length_penalty * length(row);
    };
    int32_t best = -1;
    for (const int32_t row : candidates_) {
      if (!is_taken_[row] && (best < 0 || gain(row) > gain(best))) best = row;
    }
    if (best >= 0) return best;
    while (is_taken_[longest_first_[next_longest_]]) ++next_longest_;
    return longest_first_[next_longest_];
  }

  std::span<const MatrixEntry> entries_;
  const Buckets& by_row_;
  std::vector<std::vector<int32_t>> free_rows_of_column_;
  std::vector<int32_t> longest_first_;
  size_t next_longest_ = 0;
  std::vector<bool> is_taken_;
  std::vector<int32_t> candidates_, shared_columns_;
  std::vector<int32_t> column_block_;  // the last block that had each column
  int32_t num_blocks_ = 0;
};

BlockMatrix share_columns(int32_t num_rows, int32_t num_columns,
                          std::span<const MatrixEntry> entries, const Buckets& by_row) {
  RowGrouper grouper(num_rows, num_columns, entries, by_row);
  std::vector<RowGroup> groups(num_rows / kBlockRows);
  std::ranges::generate(groups, [&] { return grouper.next_block(); });
  trade_rows(groups, num_columns, entries, by_row);

  BlockMatrix matrix;
  std::vector<int32_t> position(num_columns, -1);  // of each one's latest place in `columns`
  for (const RowGroup& block : groups) {
    for (int r = 0; r < kBlockRows; ++r) {
      matrix.rows.push_back(block[r]);
      for (const int32_t e : by_row[block[r]]) {
        int32_t& at = position[entries[e].column];
        if (at < matrix.first_column.back()) {
          at = static_cast<int32_t>(matrix.columns.size());
          matrix.columns.push_back({{}, entries[e].column});
        }
        matrix.columns[at].weights[r] = entries[e].weight;
      }
    }
    if (std::ssize(matrix.columns) == matrix.first_column.back())
      matrix.columns.push_back({{}, block[0]});
    if (matrix.columns.size() % 2 != 0) matrix.columns.push_back({{}, matrix.columns.back().index});
    matrix.first_column.push_back(static_cast<int32_t>(matrix.columns.size()));
  }
  return matrix;
}

// The columns that each row of a thin block gets, if its longest row has this many entries.
size_t thin_length(size_t longest) { return std::max<size_t>(2, longest + longest % 2); }

BlockMatrix make_thin(std::span<const int32_t> rows, std::span<const MatrixEntry> entries,
                      const Buckets& by_row) {
  BlockMatrix matrix;
  matrix.is_thin = true;
  matrix.rows.assign(rows.begin(), rows.end());
  for (size_t first = 0; first < rows.size(); first += kBlockRows) {
    const std::span<const int32_t> block = rows.subspan(first, kBlockRows);
    for (size_t k = 0; k < thin_length(by_row[block[0]].size()); ++k) {
      for (int r = 0; r < kBlockRows; ++r) {
        const std::span<const int32_t> row = by_row[block[r]];
        BlockMatrix::Column& column = matrix.columns.emplace_back();
        column.index = k < row.size() ? entries[row[k]].column : block[r];
        column.weights[r] = k < row.size() ? entries[row[k]].weight : 0;
      }
    }
    matrix.first_column.push_back(static_cast<int32_t>(matrix.columns.size()));
  }
  return matrix;
}

}  // namespace

BlockMatrix make_block_matrix(int32_t num_rows, int32_t num_columns,
                              std::span<const MatrixEntry> entries) {
  // A shared column takes about twice as long as one entry of a thin matrix. This leaves a margin,
  // since sorting the rows by length makes them less likely to find their columns in the cache.
  constexpr double kThinEntriesForAColumn = 1.7;
  const Buckets by_row(num_rows, entries.size(), [&](size_t e) { return entries[e].row; });
  BlockMatrix shared = share_columns(num_rows, num_columns, entries, by_row);
  const std::vector<int32_t> rows = longest_first(num_rows, by_row);
  size_t thin_entries = 0;
  for (int32_t first = 0; first < num_rows; first += kBlockRows) {
    thin_entries += kBlockRows * thin_length(by_row[rows[first]].size());
  }
  if (thin_entries >= kThinEntriesForAColumn * shared.columns.size()) return shared;
  return make_thin(rows, entries, by_row);
}

}  // namespace chaincore
