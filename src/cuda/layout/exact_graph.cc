#include "cuda/layout/exact_graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace chaincore::cuda {
namespace {

// Returns the first of the new elements.
template <class T>
T* extend(std::vector<T>& values, size_t count) {
  values.resize(values.size() + count);
  return values.data() + values.size() - count;
}

}  // namespace

ExactGraphs::ExactGraphs(const LogGraph& denominator)
    : latest_arc_(std::ranges::max(denominator.pdf) + size_t{1}, -1),
      extent_{denominator.num_states(), denominator.num_arcs()} {
  add(denominator);
}

void ExactGraphs::assign(const SupervisionView& numerators, int64_t num_pdfs) {
  [](auto&... arrays) { (arrays.clear(), ...); }(parts_, first_leaving_, first_entering_,
                                                 log_final_, entering_, links_, windows_);
  extent_ = {};
  latest_arc_.assign(num_pdfs, -1);
  LogGraph graph;
  for (int64_t b = 0; b < numerators.size(); ++b) {
    renumber_into(graph, numerators, b);
    add(graph);
    if (!graph.has_epsilon) add_windows(graph, numerators.lengths[b]);
  }
}

void ExactGraphs::add(const LogGraph& graph) {
  const int32_t states = graph.num_states(), arcs = graph.num_arcs();
  parts_.push_back({states, graph.has_epsilon, log_final_.size(), links_.size(), windows_.size()});
  if (graph.has_epsilon) return;
  std::ranges::copy(graph.first_arc, extend(first_leaving_, states + 1));
  std::ranges::copy(graph.log_final, extend(log_final_, states + 1));

  // A counting sort by destination, from the last arc back.
  int32_t* first_entering = extend(first_entering_, states + 1);
  for (const int32_t dst : graph.dst) ++first_entering[dst];
  std::partial_sum(first_entering, first_entering + states + 1, first_entering);
  ExactArc* entering = extend(entering_, arcs);
  for (int32_t arc = arcs - 1; arc >= 0; --arc) {
    entering[--first_entering[graph.dst[arc]]] = {arc, graph.src[arc], graph.pdf[arc],
                                                  static_cast<float>(graph.log_weight[arc])};
  }

  PdfLink* links = extend(links_, arcs);
  for (int32_t arc = 0; arc < arcs; ++arc) {
    const int32_t previous = std::exchange(latest_arc_[graph.pdf[arc]], arc);
    links[previous >= 0 ? previous : arc].next = arc;
    links[arc] = {graph.pdf[arc], previous, kNever};
  }
  for (const int32_t pdf : graph.pdf) latest_arc_[pdf] = -1;
}

// Each frame's window covers the successors of the window before. To find it in constant time, each
// state's range of successors is first widened: it begins no later than that of any later state,
// and ends no earlier than that of any earlier one. For a lattice that is sorted by time, this
// changes nothing. It overwrites `graph.successors`.
void ExactGraphs::add_windows(LogGraph& graph, int32_t length) {
  std::vector<Window>& reach = graph.successors;
  for (int32_t i = 0, end = 0; i < graph.num_states(); ++i)
    reach[i].end = end = std::max(reach[i].end, end);
  for (int32_t i = graph.num_states() - 1, begin = kNever; i >= 0; --i) {
    reach[i].begin = begin = std::min(reach[i].begin, begin);
  }
  Window* windows = extend(windows_, length + size_t{1});
  Window window{0, std::min(graph.num_states(), 1)};
  for (int64_t t = 0; t <= length && window.begin < window.end; ++t) {
    windows[t] = window;
    extent_.cover({window.size(), graph.first_arc[window.end] - graph.first_arc[window.begin]});
    window = {reach[window.begin].begin, reach[window.end - 1].end};
  }
}

const ExactView* ExactGraphs::put(Arena& arena) const {
  const ExactView all{.num_states = 0,
                      .has_epsilon = false,
                      .first_leaving = arena.put(first_leaving_),
                      .first_entering = arena.put(first_entering_),
                      .entering = arena.put(entering_),
                      .links = arena.put(links_),
                      .log_final = arena.put(log_final_),
                      .windows = arena.put(windows_)};
  std::vector<ExactView> views(parts_.size());
  if (!arena.has_memory()) return arena.put(views);
  std::ranges::transform(parts_, views.begin(), [&](const Part& part) {
    return ExactView{part.num_states,
                     part.has_epsilon,
                     all.first_leaving + part.state,
                     all.first_entering + part.state,
                     all.entering + part.arc,
                     all.links + part.arc,
                     all.log_final + part.state,
                     all.windows + part.window};
  });
  return arena.put(views);
}

}  // namespace chaincore::cuda
