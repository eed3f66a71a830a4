#include "cpu/layout/regroup.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace chaincore {
namespace {

// A set of two groups' rows: a bit for each, with the first group's in the low bits.
using RowSet = unsigned;
constexpr RowSet kFirstGroup = (1 << kBlockRows) - 1, kBothGroups = (1 << 2 * kBlockRows) - 1;
using CountBySet = std::array<int32_t, kBothGroups + 1>;

// Given how many columns have each set of rows, finds the half of the rows that it is best to put
// in the first group.
RowSet best_half(CountBySet columns) {
  for (RowSet row = 1; row < kBothGroups; row *= 2) {
    for (RowSet high = 0; high < kBothGroups; high += 2 * row) {
      for (RowSet set = high; set < high + row; ++set) columns[set + row] += columns[set];
    }
  }
  // Now it counts the columns within each set. A group is spared those within the other.
  const auto cost = [&](RowSet half) {
    const auto beside = [&](RowSet other) {
      const int64_t count = columns.back() - columns[other];
      return 4 * count + 3 * (count % 2);  // an odd count is padded, but a later trade may mend it
    };
    return beside(half) + beside(kBothGroups - half);
  };
  RowSet best = kFirstGroup;
  for (RowSet half = 1; half < kBothGroups; half += 2) {
    if (std::popcount(half) == kBlockRows && cost(half) < cost(best)) best = half;
  }
  return best;
}

class RowTrader {
 public:
  RowTrader(std::span<RowGroup> groups, int32_t num_columns, std::span<const MatrixEntry> entries,
            const Buckets& by_row)
      : groups_(groups),
        entries_(entries),
        by_row_(by_row),
        columns_(groups.size()),
        rows_in_(num_columns) {
    for (size_t g = 0; g < groups.size(); ++g) list_columns(g);
  }

  void trade(size_t one, size_t other) {
    CountBySet count{};
    for (const auto [column, rows] : columns_[one]) rows_in_[column] = rows;
    bool shares = false;
    for (const auto [column, rows] : columns_[other]) {
      shares |= rows_in_[column];
      ++count[std::exchange(rows_in_[column], 0) | rows << kBlockRows];
    }
    for (const auto& used : columns_[one]) ++count[std::exchange(rows_in_[used.column], 0)];
    count[0] = 0;
    const RowSet half = shares ? best_half(count) : kFirstGroup;
    if (half == kFirstGroup) return;

    const RowGroup before[] = {groups_[one], groups_[other]};
    int32_t* next[] = {groups_[other].data(), groups_[one].data()};
    for (int r = 0; r < 2 * kBlockRows; ++r)
      *next[half >> r & 1]++ = before[r / kBlockRows][r % kBlockRows];
    list_columns(one);
    list_columns(other);
  }

 private:
  struct UsedColumn {
    int32_t column;
    RowSet rows;
  };

  void list_columns(size_t group) {
    columns_[group].clear();
    for (int r = 0; r < kBlockRows; ++r) {
      for (const int32_t e : by_row_[groups_[group][r]]) {
        const int32_t column = entries_[e].column;
        if (rows_in_[column] == 0) columns_[group].push_back({column, 0});
        rows_in_[column] |= 1 << r;
      }
    }
    for (auto& [column, rows] : columns_[group]) rows = std::exchange(rows_in_[column], 0);
  }

  std::span<RowGroup> groups_;
  std::span<const MatrixEntry> entries_;
  const Buckets& by_row_;
  std::vector<std::vector<UsedColumn>> columns_;  // by group
  std::vector<RowSet> rows_in_;                   // by column; all empty between calls
};

}  // namespace

void trade_rows(std::span<RowGroup> groups, int32_t num_columns,
                std::span<const MatrixEntry> entries, const Buckets& by_row) {
  // This many take 5 to 7% of the columns off production graphs, and more take little more.
  constexpr size_t kPartners = 16;
  RowTrader trader(groups, num_columns, entries, by_row);
  for (size_t one = 0; one < groups.size(); ++one) {
    const size_t end = std::min(one + 1 + kPartners, groups.size());
    for (size_t other = one + 1; other < end; ++other) trader.trade(one, other);
  }
}

}  // namespace chaincore
