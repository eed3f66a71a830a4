#include "graph/extremes.h"

#include <algorithm>
#include <cmath>

namespace chaincore {
namespace {

// After rescaling, a frame's total is below twice 2^kTotalExponent. The leak and the dither each at
// most double it.
constexpr double kLargestMass = power_of_two<double>(kTotalExponent + 3);

// The paths of feeds from the plain states to one source. A plain state has only the empty path.
struct FeedPaths {
  double lowest_weight = 1;  // each feed counts as min(weight, 1)
  double count = 1;          // each feed multiplies its path by max(weight, 1)
  int32_t roundings = 0;
};

std::vector<FeedPaths> find_feed_paths(const GroupedGraph& graph) {
  std::vector<FeedPaths> paths(graph.num_states());
  for (auto feed = graph.feeds.begin(); feed != graph.feeds.end();) {
    FeedPaths into{.count = 0};
    // Adding two plain states as they are costs no more accuracy than a state's own sum does.
    bool is_plain_pair = true;
    for (const auto first = feed; feed != graph.feeds.end() && feed->dst == first->dst; ++feed) {
      const FeedPaths& from = paths[feed->src];
      into.lowest_weight =
          std::min(into.lowest_weight, from.lowest_weight * std::min(feed->weight, 1.0));
      into.count += from.count * std::max(feed->weight, 1.0);
      into.roundings = std::max(into.roundings, from.roundings);
      is_plain_pair &= feed - first < 2 && feed->weight == 1 && feed->src < graph.num_states();
    }
    into.roundings += !is_plain_pair;
    paths.push_back(into);
  }
  return paths;
}

}  // namespace

Extremes find_extremes(const GroupedGraph& graph) {
  Extremes extremes{};
  extremes.lowest_weight = extremes.lowest_start = extremes.lowest_init = 1;
  extremes.leaks_to_all = true;
  extremes.log_final_scale = graph.log_final_scale;
  extremes.longest_path = static_cast<int32_t>(graph.first_of_level.size());
  const auto lower = [](double& lowest, double value) {
    if (value > 0) lowest = std::min(lowest, value);
  };

  const std::vector<FeedPaths> paths = find_feed_paths(graph);
  // A path can lose a product at each of its steps.
  const auto count = [&](int32_t src, double weight) {
    return paths[src].count * std::max(weight, 1.0) * extremes.longest_path;
  };
  // Each weight is in two products: with the emission, and with the initial probability.
  const auto add_products = [&](int32_t src, double weight) {
    extremes.all_products += 2 * (1 + weight) * paths[src].count;
  };
  std::vector<double> arcs_into(graph.num_states()), strays_into(arcs_into), weight_into(arcs_into);
  const auto add_arc = [&](int32_t src, int32_t dst, double weight) {
    if (weight > 0) {
      extremes.lowest_weight =
          std::min(extremes.lowest_weight, paths[src].lowest_weight * std::min(weight, 1.0));
    }
    extremes.roundings = std::max(extremes.roundings, paths[src].roundings + 1);
    arcs_into[dst] += count(src, weight);
    weight_into[dst] += graph.fed_weight(src) * weight;
    add_products(src, weight);
  };
  for (int32_t j = 0; j < graph.num_states(); ++j) {
    const GroupedGraph::State& state = graph.states[j];
    add_arc(j, j, state.loop_weight);
    lower(extremes.lowest_start, state.start_weight);
    lower(extremes.lowest_init, state.init);
    extremes.leaks_to_all &= state.init > 0;
  }
  for (const auto& feed : graph.feeds) add_products(feed.src, feed.weight);
  for (const auto& arc : graph.entering) add_arc(arc.src, arc.dst, arc.weight);
  for (const auto& arc : graph.strays) {
    add_arc(arc.src, arc.dst, arc.weight);
    strays_into[arc.dst] += count(arc.src, arc.weight);
  }
  extremes.most_arcs_into = std::ranges::max(arcs_into);
  extremes.most_strays_into = std::ranges::max(strays_into);
  extremes.most_weight_into = std::ranges::max(weight_into);
  return extremes;
}

template <class T>
ScaledBounds scaled_bounds(const Extremes& extremes, const DenominatorOptions& options) {
  const double leak = options.leaky_hmm_coefficient;
  const double lowest_raised =
      std::max(extremes.lowest_weight, std::pow(Range<T>::kLowestWeight, extremes.longest_path));
  // The floor is so large that no weight times it underflows, and that it exceeds all the products
  // that do underflow on the way into one state.
  double floor = Range<T>::kLostProduct * (1 + extremes.most_strays_into) / lowest_raised;
  // The starting alphas have no floor. If their products can underflow, the floor must also cover
  // what the first frame then loses.
  const double highest_x = std::exp(double{kOutputLimit});
  const double lowest_first =
      std::min(extremes.lowest_start, leak > 0 ? leak * extremes.lowest_init : 1);
  if (lowest_first * extremes.lowest_weight < Range<T>::kLostProduct) {
    floor += Range<T>::kLostProduct * highest_x * (1 + extremes.most_arcs_into);
  }

  // Besides the floor, alpha is too high because tiny weights are raised, and so are very low
  // outputs when there is no clamp.
  double alpha_slack = floor;
  const double lowest_mass = std::min(extremes.lowest_start, leak > 0 ? extremes.lowest_init : 1);
  if (lowest_mass * extremes.lowest_weight <= Range<T>::kLowestWeight) {
    alpha_slack +=
        Range<T>::kLowestWeight * kLargestMass * highest_x * (1 + extremes.most_arcs_into);
  }
  if (!options.clamp_outputs) {
    alpha_slack +=
        std::exp(double{Range<T>::kLowestOutput}) * kLargestMass * extremes.most_weight_into;
  }
  return {.floor = floor,
          .alpha_slack = alpha_slack,
          .beta_slack = Range<T>::kLostProduct * extremes.all_products,
          .least_leaked = extremes.leaks_to_all ? leak * extremes.lowest_init : 0,
          .log_final_scale = extremes.log_final_scale};
}

template ScaledBounds scaled_bounds<float>(const Extremes&, const DenominatorOptions&);
template ScaledBounds scaled_bounds<double>(const Extremes&, const DenominatorOptions&);

}  // namespace chaincore
