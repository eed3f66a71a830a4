#include "cuda/layout/bundles.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>

namespace chaincore::cuda {
namespace {

using Members = std::span<const int32_t>;

// Splits a few bundles, so that each member's states start on a cache sector of any array. The
// bundles stay sorted by size.
void align_members(std::vector<Members>& bundles) {
  constexpr int64_t kSectorStates = 16;
  for (size_t size = kBundleStates; size > 1; --size) {
    std::ranges::stable_sort(bundles, std::greater(), &Members::size);
    const int64_t count =
        std::ranges::count_if(bundles, [&](Members b) { return b.size() >= size; });
    std::vector<Members> loose;
    for (int64_t b = count - count % kSectorStates; b < count; ++b) {
      loose.push_back(bundles[b].last(1));
      bundles[b] = bundles[b].first(bundles[b].size() - 1);
    }
    bundles.insert(bundles.begin() + count, loose.begin(), loose.end());
  }
}

}  // namespace

Bundles make_bundles(const GroupedGraph& graph) {
  std::vector<bool> is_strayed(graph.num_states());
  for (const auto& arc : graph.strays) is_strayed[arc.dst] = true;
  const auto key = [&](int32_t j) {
    const GroupedGraph::State& state = graph.states[j];
    return std::tuple(bool{is_strayed[j]}, state.enter_pdf, state.loop_pdf, state.loop_weight);
  };
  std::vector<int32_t> sorted(graph.num_states());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, key);

  std::vector<Members> bundles;
  for (Members rest = sorted; !rest.empty();) {
    const size_t most = is_strayed[rest[0]] ? 1 : std::min<size_t>(kBundleStates, rest.size());
    size_t size = 1;
    while (size < most && key(rest[size]) == key(rest[0])) ++size;
    bundles.push_back(rest.first(size));
    rest = rest.subspan(size);
  }
  align_members(bundles);

  Bundles result{.shape = {}, .numbers = std::vector<int32_t>(sorted.size()), .originals = {}};
  for (size_t member = kBundleStates; member-- > 0;) {
    result.shape.first[member] = static_cast<int32_t>(result.originals.size());
    for (const auto bundle : bundles) {
      if (member >= bundle.size()) break;
      result.numbers[bundle[member]] = static_cast<int32_t>(result.originals.size());
      result.originals.push_back(bundle[member]);
      ++result.shape.count[member];
    }
  }
  result.shape.first_strayed = static_cast<int32_t>(
      std::ssize(bundles) - std::count(is_strayed.begin(), is_strayed.end(), true));
  return result;
}

}  // namespace chaincore::cuda
