#include "align/path_graph.h"

#include <algorithm>
#include <numeric>

#include "graph/buckets.h"

namespace chaincore {
namespace {

void include(Window& window, int32_t state) {
  window = {std::min(window.begin, state), std::max(window.end, state + 1)};
}

void make_monotonic(std::vector<Window>& bounds) {
  for (size_t i = 1; i < bounds.size(); ++i) {
    const size_t mirrored = bounds.size() - 1 - i;
    bounds[i].end = std::max(bounds[i].end, bounds[i - 1].end);
    bounds[mirrored].begin = std::min(bounds[mirrored].begin, bounds[mirrored + 1].begin);
  }
}

}  // namespace

PathGraph::PathGraph(const LogGraph& graph)
    : log_final(graph.num_states()),
      frames_to_final(graph.num_states()),
      ahead_(graph.num_states(), {kNever, 0}),
      back_(ahead_) {
  std::vector<int32_t> places = places_in_a_row(graph);
  if (places.empty()) {
    places.resize(graph.num_states());
    std::iota(places.begin(), places.end(), 0);
  }
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    log_final[places[state]] = graph.log_final[state];
    frames_to_final[places[state]] = graph.frames_to_final[state];
    if (graph.log_final[state] != kLogZero) final_states.push_back(places[state]);
  }

  const Buckets arcs_into(graph.num_states(), graph.num_arcs(),
                          [&](size_t arc) { return places[graph.dst[arc]]; });
  arcs_.reserve(graph.num_arcs());
  first_entering_.push_back(0);
  std::vector<Diagonals::Arc> block;
  for (int32_t dst = 0; dst < num_states(); ++dst) {
    for (const int32_t arc : arcs_into[dst]) {
      const int32_t src = places[graph.src[arc]];
      const auto log_weight = static_cast<float>(graph.log_weight[arc]);  // it came as a float
      arcs_.push_back({src, graph.pdf[arc], graph.original_arc[arc], log_weight});
      block.push_back({dst - src, dst % Diagonals::kBlock, graph.pdf[arc], log_weight});
      include(ahead_[src], dst);
      include(back_[dst], src);
    }
    first_entering_.push_back(static_cast<int32_t>(arcs_.size()));
    if ((dst + 1) % Diagonals::kBlock == 0 || dst + 1 == num_states()) {
      diagonals.add_block(block);
      block.clear();
    }
  }
  make_monotonic(ahead_);
  make_monotonic(back_);
}

Window PathGraph::reach(const std::vector<Window>& bounds, Window window) {
  if (window.size() == 0) return {};
  const Window reached{bounds[window.begin].begin, bounds[window.end - 1].end};
  return reached.begin < reached.end ? reached : Window{};
}

}  // namespace chaincore
