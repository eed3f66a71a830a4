#include "cuda/layout/numerators.h"

#include <algorithm>
#include <cmath>

namespace chaincore::cuda {
namespace {

// Returns the new elements.
template <class T>
std::span<T> extend(std::vector<T>& values, size_t count) {
  values.resize(values.size() + count);
  return std::span(values).last(count);
}

// Gives each state its distance from the start, and returns whether the graph is a lattice. States
// are numbered breadth-first, so the first arc into each is on a shortest path.
bool find_layers(const LogGraph& graph, std::span<ListedState> states) {
  for (int32_t arc = 0, reached = 1; arc < graph.num_arcs(); ++arc) {
    const int32_t dst = graph.dst[arc], layer = states[graph.src[arc]].layer + 1;
    if (dst == reached) states[reached++].layer = layer;
    if (states[dst].layer != layer) return false;
  }
  return true;
}

bool has_wide_weights(const LogGraph& graph, int32_t length) {
  const auto fits = [most = largest_wide_log(length)](double log_weight) {
    return std::abs(log_weight) <= most || log_weight == kLogZero;
  };
  return std::ranges::all_of(graph.log_weight, fits) && std::ranges::all_of(graph.log_final, fits);
}

}  // namespace

void NumeratorExtent::cover(const Numerator& graph, bool is_lattice, const WideLimits& limits) {
  frame.cover(graph.frame);
  needs_exact |= !limits.allow(graph, is_lattice);
  if (graph.method != Method::kWide) return;
  const WideNeeds needs(graph, is_lattice);
  shared_bytes = std::clamp(needs.shared_bytes(kStagedFrames), shared_bytes, limits.shared_bytes);
  kept = std::clamp(needs.kept, kept, WideLimits::kMostKept);
}

void NumeratorGraphs::assign(const SupervisionView& supervision, int64_t num_pdfs,
                             const WideLimits& limits) {
  [](auto&... arrays) { (arrays.clear(), ...); }(parts_, states_, entering_, leaving_, layers_,
                                                 pdfs_);
  latest_slot_.assign(num_pdfs, -1);
  num_values_ = 0;
  extent_ = {};
  LogGraph graph;
  for (int64_t b = 0; b < supervision.size(); ++b) {
    renumber_into(graph, supervision, b);
    add(graph, supervision.lengths[b], limits);
  }
}

void NumeratorGraphs::add(const LogGraph& graph, int32_t length, const WideLimits& limits) {
  Part& part = parts_.emplace_back(
      Part{{}, states_.size(), leaving_.size(), layers_.size(), pdfs_.size(), num_values_});
  if (graph.has_epsilon) return;

  const int32_t num_states = graph.num_states();
  const std::span<ListedState> states = extend(states_, num_states + 1);
  for (int32_t i = 0; i < num_states; ++i) {
    states[i].first_leaving = graph.first_arc[i];
    states[i].log_final = static_cast<float>(graph.log_final[i]);
  }
  states.back().first_leaving = graph.num_arcs();
  part.is_lattice = find_layers(graph, states);

  const std::span<ListedArc> arcs = extend(leaving_, graph.num_arcs());
  for (int32_t a = 0; a < graph.num_arcs(); ++a) {
    arcs[a] = {graph.src[a], graph.dst[a], graph.pdf[a], static_cast<float>(graph.log_weight[a])};
  }
  Numerator& numerator = part.graph;
  numerator.num_states = num_states;
  numerator.length = length;
  if (part.is_lattice) {
    add_layers(part);
    num_values_ += pdfs_.size() - part.slot;
  } else {
    for (ListedArc& arc : arcs) arc.slot = slot_for(arc.slot, part.slot);
    numerator.value_stride = static_cast<int32_t>(pdfs_.size() - part.slot);
    numerator.frame = {num_states, numerator.value_stride, graph.num_arcs()};
    num_values_ += int64_t{length} * numerator.value_stride;
  }
  list_entering(arcs, states, extend(entering_, arcs.size()).data());

  const bool is_wide = limits.allow(numerator, part.is_lattice) && has_wide_weights(graph, length);
  numerator.method = is_wide ? Method::kWide : Method::kExact;
  extent_.cover(numerator, part.is_lattice, limits);
}

// Also turns the pdfs of the arcs that leave these layers into slots.
void NumeratorGraphs::add_layers(Part& part) {
  const ListedState* states = states_.data() + part.state;
  ListedArc* arcs = leaving_.data() + part.arc;
  for (int32_t t = 0, end = 0; t - 1 <= part.graph.length; ++t) {
    const int32_t begin = end;
    const size_t first_slot = pdfs_.size();
    layers_.push_back({begin, static_cast<int32_t>(first_slot - part.slot)});
    while (end < part.graph.num_states && states[end].layer == t) ++end;
    const int32_t first_arc = states[begin].first_leaving, end_arc = states[end].first_leaving;
    for (int32_t a = first_arc; a < end_arc; ++a) {
      arcs[a].slot = slot_for(arcs[a].slot, first_slot);
    }
    part.graph.frame.cover(
        {end - begin, static_cast<int32_t>(pdfs_.size() - first_slot), end_arc - first_arc});
  }
}

// The pdf's slot in the last graph. It gets a new one unless it has one from `first_usable` on.
int32_t NumeratorGraphs::slot_for(int32_t pdf, size_t first_usable) {
  int32_t& latest = latest_slot_[pdf];
  if (latest < static_cast<int64_t>(first_usable)) {
    latest = static_cast<int32_t>(pdfs_.size());
    pdfs_.push_back(pdf);
  }
  return static_cast<int32_t>(latest - parts_.back().slot);
}

const Numerator* NumeratorGraphs::put(Arena& arena, float* values) const {
  const ListedState* states = arena.put(states_);
  const ListedArc *entering = arena.put(entering_), *leaving = arena.put(leaving_);
  const Layer* layers = arena.put(layers_);
  const int32_t* pdfs = arena.put(pdfs_);
  std::vector<Numerator> graphs(parts_.size());
  if (!arena.has_memory()) return arena.put(graphs);
  std::ranges::transform(parts_, graphs.begin(), [&](const Part& part) {
    Numerator graph = part.graph;
    graph.states = states + part.state;
    graph.entering = entering + part.arc;
    graph.leaving = leaving + part.arc;
    graph.layers = part.is_lattice ? layers + part.layer : nullptr;
    graph.pdfs = pdfs + part.slot;
    graph.values = values + part.value;
    return graph;
  });
  return arena.put(graphs);
}

}  // namespace chaincore::cuda
