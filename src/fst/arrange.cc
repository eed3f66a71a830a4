// Sorting and trimming, which leave an FST's paths as they are.
#include <tuple>

#include "fst/algorithms.h"
#include "fst/format.h"
#include "graph/buckets.h"

namespace chaincore {
namespace {

// Marks every state that can be reached from `pending`. neighbours(state, visit) takes one step.
template <class Neighbours>
std::vector<bool> reach(int32_t num_states, std::vector<int32_t> pending, Neighbours neighbours) {
  std::vector<bool> is_reached(num_states);
  for (const int32_t state : pending) is_reached[state] = true;
  while (!pending.empty()) {
    const int32_t state = pending.back();
    pending.pop_back();
    neighbours(state, [&](int32_t next) {
      if (!is_reached[next]) pending.push_back(next);
      is_reached[next] = true;
    });
  }
  return is_reached;
}

std::vector<bool> reached_from_start(const Fst& fst) {
  const FstView view = fst;
  return reach(view.num_states(), {fst.start}, [&](int32_t state, auto visit) {
    for (const int32_t a : arcs_leaving(view, state)) visit(fst.arcs[a].dst);
  });
}

std::vector<bool> reaching_an_end(const Fst& fst) {
  const int32_t num_states = FstView(fst).num_states();
  std::vector<int32_t> finals;
  for (int32_t state = 0; state < num_states; ++state) {
    if (fst.final_costs[state] != kNotFinal) finals.push_back(state);
  }
  const Buckets entering(num_states, fst.arcs.size(), [&](size_t a) { return fst.arcs[a].dst; });
  return reach(num_states, std::move(finals), [&](int32_t state, auto visit) {
    for (const int32_t a : entering[state]) visit(fst.arcs[a].src);
  });
}

}  // namespace

Fst sort_arcs(const FstView& fst, Side side) {
  const auto labels = [&](int32_t a) {
    const int32_t input = fst.arcs[a].label, output = fst.output_label(a);
    return side == Side::kInput ? std::tuple(input, output, a) : std::tuple(output, input, a);
  };
  Fst sorted{fst.start, {}, {fst.final_costs.begin(), fst.final_costs.end()}};
  sorted.arcs.reserve(fst.arcs.size());
  sorted.output_labels.reserve(fst.output_labels.size());
  std::vector<int32_t> order;
  for (int32_t state = 0, next = 0; state < fst.num_states(); ++state) {
    order.clear();
    while (next < std::ssize(fst.arcs) && fst.arcs[next].src == state) order.push_back(next++);
    std::ranges::sort(order, {}, labels);
    for (const int32_t a : order) {
      sorted.arcs.push_back(fst.arcs[a]);
      if (!fst.output_labels.empty()) sorted.output_labels.push_back(fst.output_labels[a]);
    }
  }
  return sorted;
}

Fst trim(Fst fst) {
  if (fst.start < 0) return {};
  const std::vector<bool> from_start = reached_from_start(fst), to_end = reaching_an_end(fst);
  if (!to_end[fst.start]) return {};

  std::vector<int32_t> new_number(fst.final_costs.size(), -1);
  int32_t num_states = 0;
  for (size_t state = 0; state < new_number.size(); ++state) {
    if (!from_start[state] || !to_end[state]) continue;
    fst.final_costs[num_states] = fst.final_costs[state];
    new_number[state] = num_states++;
  }
  const bool is_transducer = !fst.output_labels.empty();
  size_t num_arcs = 0;
  for (size_t a = 0; a < fst.arcs.size(); ++a) {
    const auto [src, dst, label, cost] = fst.arcs[a];
    if (new_number[src] < 0 || new_number[dst] < 0) continue;
    if (is_transducer) fst.output_labels[num_arcs] = fst.output_labels[a];
    fst.arcs[num_arcs++] = {new_number[src], new_number[dst], label, cost};
  }
  fst.start = new_number[fst.start];
  fst.final_costs.resize(num_states);
  fst.arcs.resize(num_arcs);
  if (is_transducer) fst.output_labels.resize(num_arcs);
  return fst;
}

}  // namespace chaincore
