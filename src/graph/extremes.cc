#include "graph/extremes.h"

#include <algorithm>
#include <cmath>

namespace chaincore {
namespace {

// After rescaling, a frame's total is below twice 2^kTotalExponent. The leak and the dither each at
// most double it.
constexpr double kLargestMass = power_of_two<double>(kTotalExponent + 3);

}  // namespace

Extremes find_extremes(const GroupedGraph& graph) {
  Extremes extremes{};
  extremes.lowest_weight = extremes.lowest_start = extremes.lowest_init = 1;
  extremes.leaks_to_all = true;
  extremes.log_final_scale = graph.log_final_scale;
  const auto lower = [](double& lowest, double value) {
    if (value > 0) lowest = std::min(lowest, value);
  };

  std::vector<double> arcs_into(graph.num_states()), strays_into(arcs_into), weight_into(arcs_into);
  const auto add_arc = [&](int32_t dst, double weight) {
    lower(extremes.lowest_weight, weight);
    arcs_into[dst] += std::max(weight, 1.0);
    weight_into[dst] += weight;
    // Each arc is in two products: with the emission, and with the initial probability.
    extremes.all_products += 2 * (1 + weight);
  };
  for (int32_t j = 0; const GroupedGraph::State& state : graph.states) {
    add_arc(j++, state.loop_weight);
    lower(extremes.lowest_start, state.start_weight);
    lower(extremes.lowest_init, state.init);
    extremes.leaks_to_all &= state.init > 0;
  }
  for (const auto& arc : graph.entering) add_arc(arc.dst, arc.weight);
  for (const auto& arc : graph.strays) {
    add_arc(arc.dst, arc.weight);
    strays_into[arc.dst] += std::max(arc.weight, 1.0);
  }
  extremes.most_arcs_into = std::ranges::max(arcs_into);
  extremes.most_strays_into = std::ranges::max(strays_into);
  extremes.most_weight_into = std::ranges::max(weight_into);
  return extremes;
}

template <class T>
ScaledBounds scaled_bounds(const Extremes& extremes, const DenominatorOptions& options) {
  const double leak = options.leaky_hmm_coefficient;
  // The floor is so large that no weight times it underflows, and that it exceeds all the products
  // that do underflow on the way into one state.
  double floor = Range<T>::kLostProduct * (1 + extremes.most_strays_into) /
                 as_weight<T>(extremes.lowest_weight);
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
