#include "decode/prefix_tree.h"

#include <limits>
#include <numeric>

#include "message.h"

namespace chaincore::decode {

void check_range(const char* name, std::span<const int32_t> values, int64_t size, int64_t first,
                 int64_t end) {
  if (std::ssize(values) != size) fail("expected ", size, " ", name, ", got ", values.size());
  for (const int32_t value : values) {
    if (value < first || value >= end) {
      fail(name, " must be from ", first, " to ", end - 1, ", but one is ", value);
    }
  }
}

void Sequences::check(const char* name, int64_t end) const {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != std::ssize(symbols) ||
      !std::ranges::is_sorted(offsets)) {
    fail("the offsets of the ", name, " do not fit them");
  }
  check_range(name, symbols, std::ssize(symbols), 0, end);
}

PrefixTree::PrefixTree(const Sequences& sequences) : symbols_{0} {
  std::vector<int32_t> sorted(sequences.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, [&](int32_t a, int32_t b) {
    return std::ranges::lexicographical_compare(sequences[a], sequences[b]);
  });
  // The sequences that pass a node are a stretch of `sorted`, and those that end there are first.
  struct Stretch {
    int32_t first, last, depth;
  };
  std::vector<Stretch> stretches{{0, sequences.size(), 0}};
  for (size_t node = 0; node < stretches.size(); ++node) {
    auto [first, last, depth] = stretches[node];
    first_child_.push_back(size());
    first_ending_.push_back(endings_.size());
    while (first < last && std::ssize(sequences[sorted[first]]) == depth) {
      endings_.push_back(sorted[first++]);
    }
    for (int32_t end = first; first < last; first = end) {
      symbols_.push_back(sequences[sorted[first]][depth]);
      while (end < last && sequences[sorted[end]][depth] == symbols_.back()) ++end;
      stretches.push_back({first, end, depth + 1});
    }
  }
  first_child_.push_back(size());
  first_ending_.push_back(endings_.size());
}

std::vector<float> PrefixTree::least_below(std::span<const float> costs) const {
  std::vector<float> least(size(), std::numeric_limits<float>::infinity());
  for (int32_t node = size() - 1; node >= 0; --node) {
    for (const int32_t ending : endings(node)) least[node] = std::min(least[node], costs[ending]);
    for (const int32_t child : children(node)) least[node] = std::min(least[node], least[child]);
  }
  return least;
}

}  // namespace chaincore::decode
