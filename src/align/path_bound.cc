#include "align/path_bound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

namespace chaincore {
namespace {

// Dijkstra's algorithm, from the final states back. It applies because no arc weighs more than
// `largest_weight`, so that subtracting it leaves no positive weight.
std::vector<double> best_ways_to_the_end(const PathGraph& graph, double largest_weight) {
  std::vector<double> best = graph.log_final;
  std::priority_queue<std::pair<double, int32_t>> queue;
  for (const int32_t state : graph.final_states) queue.emplace(best[state], state);
  while (!queue.empty()) {
    const auto [score, state] = queue.top();
    queue.pop();
    if (score < best[state]) continue;
    for (const PathGraph::EnteringArc& arc : graph.entering(state)) {
      const double through = score + (arc.log_weight - largest_weight);
      if (through > best[arc.src]) queue.emplace(best[arc.src] = through, arc.src);
    }
  }
  return best;
}

}  // namespace

PathBound::PathBound(const PathGraph& graph, const OutputRows& outputs)
    : from_frames_(outputs.length() + size_t{1}) {
  double largest_weight = std::numeric_limits<float>::lowest();
  std::vector<int32_t> pdfs;
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    for (const PathGraph::EnteringArc& arc : graph.entering(state)) {
      largest_weight = std::max<double>(largest_weight, arc.log_weight);
      pdfs.push_back(arc.pdf);
    }
  }
  std::ranges::sort(pdfs);
  pdfs.erase(std::unique(pdfs.begin(), pdfs.end()), pdfs.end());

  from_state_ = best_ways_to_the_end(graph, largest_weight);
  magnitude_ = std::abs(std::ranges::max(graph.log_final));
  for (int32_t t = outputs.length() - 1; t >= 0; --t) {
    float largest_output = std::numeric_limits<float>::lowest();
    for (const int32_t pdf : pdfs) largest_output = std::max(largest_output, outputs.at(t, pdf));
    from_frames_[t] = from_frames_[t + 1] + (largest_output + largest_weight);
    magnitude_ += std::abs(largest_output) + std::abs(largest_weight);
  }
}

double PathBound::threshold(double known) const {
  // Along a path that scores `known` or more, no partial sum is larger than this.
  const double largest_sum = std::abs(known) + 2 * magnitude_;
  const double roundings = 4 * static_cast<double>(from_frames_.size() + from_state_.size());
  return known - roundings * std::numeric_limits<double>::epsilon() * largest_sum;
}

}  // namespace chaincore
