#include "graph/initial_probs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace chaincore {
namespace {

constexpr int kDistributions = 100;

struct Step {
  int32_t src, dst;
  double probability;
};

// The feeds and then the arcs, each with its share of all the ways out of its source: its arcs, its
// final weight, and the ways out of the junctions that it feeds.
std::vector<Step> list_steps(const LogGraph& graph, const Junctions& junctions) {
  std::vector<double> log_out = graph.log_final;
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    log_out[graph.src[arc]] = add_logs(log_out[graph.src[arc]], graph.log_weight[arc]);
  }
  for (const auto& feed : std::views::reverse(junctions.feeds)) {
    log_out[feed.src] = add_logs(log_out[feed.src], feed.log_weight + log_out[feed.dst]);
  }

  std::vector<Step> steps;
  const auto add_step = [&](int32_t src, int32_t dst, double log_weight) {
    steps.push_back({src, dst, std::exp(log_weight - log_out[src])});
  };
  for (const auto& feed : junctions.feeds) {
    add_step(feed.src, feed.dst, feed.log_weight + log_out[feed.dst]);
  }
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    add_step(graph.src[arc], graph.dst[arc], graph.log_weight[arc]);
  }
  return steps;
}

}  // namespace

std::vector<double> initial_probs(const LogGraph& graph, const Junctions& junctions) {
  const std::vector<Step> steps = list_steps(graph, junctions);
  const auto feeds = std::span(steps).first(junctions.feeds.size());
  const auto arcs = std::span(steps).subspan(feeds.size());
  std::vector<double> current(graph.num_states()), next(current), mean(current);
  current[0] = mean[0] = 1;
  int count = 1;
  for (; count < kDistributions; ++count) {
    std::ranges::fill(next, 0);
    for (const Step& feed : feeds) current[feed.dst] += current[feed.src] * feed.probability;
    for (const Step& arc : arcs) next[arc.dst] += current[arc.src] * arc.probability;
    const double mass = std::accumulate(next.begin(), next.end(), 0.0);
    if (mass == 0) break;
    for (size_t state = 0; state < next.size(); ++state) {
      mean[state] += current[state] = next[state] / mass;
    }
  }
  for (double& prob : mean) prob /= count;
  return mean;
}

}  // namespace chaincore
