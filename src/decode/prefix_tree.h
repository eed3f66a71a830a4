// Sequences of symbols, as a tree of their shared beginnings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

namespace chaincore::decode {

// Sequence i is symbols[offsets[i]] to symbols[offsets[i + 1] - 1].
struct Sequences {
  std::span<const int32_t> offsets, symbols;

  int32_t size() const { return static_cast<int32_t>(offsets.size()) - 1; }
  std::span<const int32_t> operator[](int32_t i) const {
    return symbols.subspan(offsets[i], offsets[i + 1] - offsets[i]);
  }
  // Throws std::invalid_argument unless the offsets fit, and each symbol is from 0 to `end` - 1.
  void check(const char* name, int64_t end) const;
};

// Throws std::invalid_argument unless there are `size` values, each from `first` to `end` - 1.
void check_range(const char* name, std::span<const int32_t> values, int64_t size, int64_t first,
                 int64_t end);

// Nodes are numbered level by level, so a node's children are consecutive and come after it.
class PrefixTree {
 public:
  static constexpr int32_t kRoot = 0, kOutside = -1;

  explicit PrefixTree(const Sequences& sequences);

  int32_t size() const { return static_cast<int32_t>(symbols_.size()); }
  int32_t symbol(int32_t node) const { return symbols_[node]; }
  auto children(int32_t node) const {
    return std::views::iota(first_child_[node], first_child_[node + 1]);
  }
  // The numbers of the sequences that end at the node.
  std::span<const int32_t> endings(int32_t node) const {
    if (node == kOutside) return {};
    return {endings_.data() + first_ending_[node], endings_.data() + first_ending_[node + 1]};
  }

  int32_t child(int32_t node, int32_t symbol) const {
    if (node == kOutside) return kOutside;
    const int32_t* last = symbols_.data() + first_child_[node + 1];
    const int32_t* found = std::lower_bound(symbols_.data() + first_child_[node], last, symbol);
    return found != last && *found == symbol ? found - symbols_.data() : kOutside;
  }

  // For each node, the least of `costs`, one a sequence, among the sequences that pass it.
  std::vector<float> least_below(std::span<const float> costs) const;

 private:
  std::vector<int32_t> symbols_, first_child_, first_ending_, endings_;
};

}  // namespace chaincore::decode
