#include "cpu/layout/twins.h"

#include <algorithm>
#include <bit>
#include <span>
#include <unordered_map>

#include "graph/buckets.h"

namespace chaincore {
namespace {

// With fewer arcs in common, adding the twins' alphas would cost more than it saves.
constexpr size_t kFewestInCommon = 4;
constexpr int32_t kMerged = -1;

uint64_t hash(const MatrixEntry& entry, uint64_t seed) {
  uint64_t bits = std::bit_cast<uint64_t>(entry.weight) + (entry.row + seed) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

// The pairs of equal entries in two columns.
std::vector<Twins> in_common(const std::vector<MatrixEntry>& entries, std::span<const int32_t> one,
                             std::span<const int32_t> other) {
  std::vector<Twins> pairs;
  for (auto a = one.begin(), b = other.begin(); a != one.end() && b != other.end();) {
    const MatrixEntry &first = entries[*a], &second = entries[*b];
    if (first.row == second.row && first.weight == second.weight) pairs.push_back({*a, *b});
    a += first.row <= second.row;
    b += second.row <= first.row;
  }
  return pairs;
}

}  // namespace

std::vector<Twins> merge_twins(int32_t num_states, int32_t num_columns,
                               std::vector<MatrixEntry>& entries) {
  const Buckets in_column(num_columns, entries.size(), [&](size_t e) { return entries[e].column; });
  std::vector<Twins> twins;
  std::vector<bool> is_paired(num_columns);
  // Columns that share most entries likely share the one with the lowest hash. A second hash finds
  // most of those that the first one missed.
  for (const uint64_t seed : {0, 1 << 30}) {
    std::unordered_map<uint64_t, int32_t> waiting;
    for (int32_t column = 0; column < num_states; ++column) {
      if (is_paired[column] || in_column[column].size() < kFewestInCommon) continue;
      uint64_t lowest = UINT64_MAX;
      for (const int32_t e : in_column[column]) lowest = std::min(lowest, hash(entries[e], seed));
      const auto [match, is_first] = waiting.try_emplace(lowest, column);
      if (is_first) continue;
      const int32_t other = match->second;
      const std::vector<Twins> pairs = in_common(entries, in_column[column], in_column[other]);
      if (pairs.size() < std::max(kFewestInCommon, in_column[column].size() / 2)) continue;
      for (const auto [kept, dropped] : pairs) {
        entries[kept].column = num_columns + static_cast<int32_t>(twins.size());
        entries[dropped].column = kMerged;
      }
      twins.push_back({other, column});
      is_paired[column] = is_paired[other] = true;
      waiting.erase(match);
    }
  }
  std::erase_if(entries, [](const MatrixEntry& entry) { return entry.column == kMerged; });
  return twins;
}

}  // namespace chaincore
