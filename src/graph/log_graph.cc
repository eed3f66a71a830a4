#include "graph/log_graph.h"

#include <algorithm>
#include <cmath>

#include "graph/buckets.h"

namespace chaincore {
namespace {

std::vector<int32_t> count_frames_to_final(const LogGraph& graph) {
  const Buckets entering(graph.num_states(), graph.num_arcs(),
                         [&](size_t arc) { return graph.dst[arc]; });
  std::vector<int32_t> frames(graph.num_states(), kNever), queue;
  queue.reserve(graph.num_states());
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    if (graph.log_final[state] == kLogZero) continue;
    frames[state] = 0;
    queue.push_back(state);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const int32_t arc : entering[queue[next]]) {
      if (frames[graph.src[arc]] != kNever) continue;
      frames[graph.src[arc]] = frames[queue[next]] + 1;
      queue.push_back(graph.src[arc]);
    }
  }
  return frames;
}

// Sizes the arrays once and cuts them at the end, since a batch has many small numerators.
template <class ArcAt>
void renumber(int32_t start, std::span<const float> final_costs, size_t num_arcs, ArcAt arc_at,
              LogGraph& graph) {
  const auto resize = [&](size_t states, size_t arcs) {
    graph.original_state.resize(states);
    graph.first_arc.resize(states + 1);
    graph.successors.resize(states);
    graph.log_final.resize(states);
    for (std::vector<int32_t>* array : {&graph.src, &graph.dst, &graph.pdf}) array->resize(arcs);
    graph.original_arc.resize(arcs);
    graph.log_weight.resize(arcs);
  };
  bool has_epsilon = false;
  for (size_t a = 0; a < num_arcs; ++a) has_epsilon |= arc_at(a).label == 0;
  graph.has_epsilon = has_epsilon;
  if (start < 0) return resize(0, 0);

  const auto num_states = static_cast<int32_t>(final_costs.size());
  const Buckets leaving(num_states, num_arcs, [&](size_t a) { return arc_at(a).src; });
  resize(num_states + 1, num_arcs);
  std::vector<int32_t> numbers(num_states, -1);
  int32_t numbered = 0, kept_arcs = 0;
  // Gives a state the next number if it has none. A branch here would often be mispredicted.
  const auto number = [&](int32_t state) {
    const bool is_new = numbers[state] < 0;
    graph.original_state[numbered] = state;
    numbers[state] += is_new * (numbered + 1);
    numbered += is_new;
    return numbers[state];
  };

  for (int32_t state = number(start); state < numbered; ++state) {
    Window successors{kNever, 0};
    for (const int32_t a : leaving[graph.original_state[state]]) {
      const Arc arc = arc_at(a);
      if (std::isinf(arc.cost)) continue;
      const int32_t dst = number(arc.dst);
      graph.original_arc[kept_arcs] = a;
      graph.src[kept_arcs] = state;
      graph.dst[kept_arcs] = dst;
      graph.pdf[kept_arcs] = arc.label - 1;
      graph.log_weight[kept_arcs++] = -arc.cost;
      successors = {std::min(successors.begin, dst), std::max(successors.end, dst + 1)};
    }
    graph.first_arc[state + 1] = kept_arcs;
    graph.successors[state] = successors;
    graph.log_final[state] = -final_costs[graph.original_state[state]];
  }
  resize(numbered, kept_arcs);
}

}  // namespace

double add_logs(double a, double b) {
  const auto [lower, higher] = std::minmax(a, b);
  return lower == kLogZero ? higher : higher + std::log1p(std::exp(lower - higher));
}

std::vector<int32_t> places_in_a_row(const LogGraph& graph) {
  std::vector<int32_t> waiting(graph.num_states()), order, places(graph.num_states());
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    waiting[graph.dst[arc]] += graph.dst[arc] != graph.src[arc];
  }
  if (waiting[0] == 0) order.push_back(0);
  for (size_t place = 0; place < order.size(); ++place) {
    const int32_t state = order[place];
    places[state] = static_cast<int32_t>(place);
    for (int32_t arc = graph.first_arc[state]; arc < graph.first_arc[state + 1]; ++arc) {
      if (graph.dst[arc] != state && --waiting[graph.dst[arc]] == 0)
        order.push_back(graph.dst[arc]);
    }
  }
  if (std::ssize(order) < graph.num_states()) return {};
  return places;
}

LogGraph make_log_graph(const FstView& fst) {
  LogGraph graph;
  renumber(
      fst.start, fst.final_costs, fst.arcs.size(), [&](size_t a) { return fst.arcs[a]; }, graph);
  graph.frames_to_final = count_frames_to_final(graph);
  return graph;
}

LogGraph make_log_graph(const SupervisionView& supervision, int64_t sequence) {
  LogGraph graph;
  renumber_into(graph, supervision, sequence);
  graph.frames_to_final = count_frames_to_final(graph);
  return graph;
}

void renumber_into(LogGraph& graph, const SupervisionView& supervision, int64_t sequence) {
  const auto states = supervision.state_offsets.subspan(sequence, 2);
  const auto arcs = supervision.arc_offsets.subspan(sequence, 2);
  const auto arc_at = [&](size_t a) {
    a += arcs[0];
    return Arc{supervision.sources[a], supervision.destinations[a], supervision.pdfs[a] + 1,
               supervision.costs[a]};
  };
  renumber(supervision.starts[sequence],
           supervision.final_costs.subspan(states[0], states[1] - states[0]), arcs[1] - arcs[0],
           arc_at, graph);
}

}  // namespace chaincore
