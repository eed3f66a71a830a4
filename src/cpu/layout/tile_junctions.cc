#include "cpu/layout/tile_junctions.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/buckets.h"

namespace chaincore {
namespace {

using Feed = GroupedGraph::WeightedArc;

// Finds the junctions that only add two states. A state goes into one pair at most, so that the
// backward pass adds few terms to it.
std::vector<bool> find_twins(const GroupedGraph& graph, const Buckets& feeds_into,
                             std::vector<Twins>& twins) {
  std::vector<bool> is_twins(graph.num_states() + graph.num_junctions());
  std::vector<bool> is_paired(graph.num_states());
  const auto is_free = [&](int32_t f) {
    const Feed& feed = graph.feeds[f];
    return feed.weight == 1 && feed.src < graph.num_states() && !is_paired[feed.src];
  };
  for (int32_t j = graph.num_states(); j < std::ssize(is_twins); ++j) {
    const std::span<const int32_t> feeds = feeds_into[j];
    if (feeds.size() != 2 || !std::ranges::all_of(feeds, is_free)) continue;
    twins.push_back({graph.feeds[feeds[0]].src, graph.feeds[feeds[1]].src});
    is_twins[j] = is_paired[twins.back().one] = is_paired[twins.back().other] = true;
  }
  return is_twins;
}

// Makes one sum of each run of feeds that have the same `own` end.
WeightedSums sum_runs(std::span<const Feed> feeds, int32_t Feed::* own, int32_t Feed::* other,
                      std::span<const int32_t> slots) {
  WeightedSums result;
  for (const Feed& feed : feeds) {
    const int32_t slot = slots[feed.*own];
    if (result.sums.empty() || result.sums.back().slot != slot) result.sums.push_back({slot, 0});
    ++result.sums.back().num_terms;
    result.terms.push_back({slots[feed.*other], feed.weight});
  }
  return result;
}

}  // namespace

JunctionPlan plan_junctions(const GroupedGraph& graph, int32_t first_slot, double lowest_weight) {
  const int32_t size = graph.num_states() + graph.num_junctions();
  const Buckets feeds_into(size, graph.feeds.size(), [&](size_t f) { return graph.feeds[f].dst; });
  TileJunctions junctions;
  const std::vector<bool> is_twins = find_twins(graph, feeds_into, junctions.twins);
  junctions.first_twins = first_slot + graph.num_junctions() - std::ssize(junctions.twins);

  std::vector<int32_t> slots(size);
  std::iota(slots.begin(), slots.end(), 0);
  for (int32_t j = graph.num_states(), next_twins = junctions.first_twins; j < size; ++j) {
    slots[j] = is_twins[j] ? next_twins++ : first_slot++;
  }

  std::vector<Feed> feeds = graph.feeds;
  std::erase_if(feeds, [&](const Feed& feed) { return is_twins[feed.dst]; });
  for (Feed& feed : feeds) feed.weight = std::max(feed.weight, lowest_weight);
  junctions.by_junction = sum_runs(feeds, &Feed::dst, &Feed::src, slots);
  std::ranges::stable_sort(feeds, std::greater(), &Feed::src);
  junctions.by_source = sum_runs(feeds, &Feed::src, &Feed::dst, slots);
  return {std::move(slots), std::move(junctions)};
}

void renumber_states(TileJunctions& junctions, std::span<const int32_t> numbers) {
  for (Twins& twins : junctions.twins) twins = {numbers[twins.one], numbers[twins.other]};
  for (WeightedSums* weighted : {&junctions.by_junction, &junctions.by_source}) {
    for (auto& sum : weighted->sums) sum.slot = numbers[sum.slot];
    for (auto& term : weighted->terms) term.slot = numbers[term.slot];
  }
}

}  // namespace chaincore
