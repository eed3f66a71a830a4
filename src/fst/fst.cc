#include "chaincore/fst.h"

#include <algorithm>
#include <cmath>

#include "fst/algorithms.h"
#include "fst/format.h"
#include "graph/buckets.h"
#include "message.h"

namespace chaincore {
namespace {

// Gaps in the numbering are allowed, but a stray number must not claim much memory.
constexpr int64_t kMostUnusedStates = 1 << 20;

bool is_usable_cost(float cost) { return cost > -kNotFinal; }

void check_arc(const Arc& arc, int32_t num_states) {
  if (arc.dst < 0 || arc.dst >= num_states) {
    fail("state ", arc.src, " has an arc to state ", arc.dst, ", but there are ", num_states,
         " states");
  }
  if (arc.label < 0) {
    fail("state ", arc.src, " has an arc with the negative label ", arc.label,
         "; relabel the arcs with pdf-id + 1");
  }
  if (!is_usable_cost(arc.cost)) {
    fail("state ", arc.src, " has an arc of cost ", std::isnan(arc.cost) ? "NaN" : "-inf",
         "; rebuild the graph with costs that are -ln(probability)");
  }
}

void check_output_labels(std::span<const int32_t> labels, size_t num_arcs) {
  if (labels.empty()) return;
  if (labels.size() != num_arcs) {
    fail("there are ", num_arcs, " arcs, but ", labels.size(), " output labels");
  }
  if (const int32_t least = std::ranges::min(labels); least < 0) {
    fail("an arc has the negative output label ", least);
  }
}

Fst sorted_by_source(Fst fst) {
  if (std::ranges::is_sorted(fst.arcs, {}, &Arc::src)) return fst;
  const std::vector<Arc> arcs = fst.arcs;
  const std::vector<int32_t> output_labels = fst.output_labels;
  const int32_t num_states = FstView(fst).num_states();
  const Buckets leaving(num_states, arcs.size(), [&](size_t a) { return arcs[a].src; });
  for (int32_t state = 0, place = 0; state < num_states; ++state) {
    for (const int32_t a : leaving[state]) {
      if (!output_labels.empty()) fst.output_labels[place] = output_labels[a];
      fst.arcs[place++] = arcs[a];
    }
  }
  return fst;
}

}  // namespace

void check_fst(const FstView& fst) {
  check_size(std::ssize(fst.final_costs), std::ssize(fst.arcs));
  check_output_labels(fst.output_labels, fst.arcs.size());
  const int32_t num_states = fst.num_states();
  if (fst.start < -1 || fst.start >= num_states) {
    fail("the start state is ", fst.start, ", but there are ", num_states, " states");
  }
  int32_t previous = 0;
  for (const Arc& arc : fst.arcs) {
    if (arc.src < previous || arc.src >= num_states) {
      fail("an arc leaves state ", arc.src, ", but arcs must be sorted by source, from 0 to ",
           num_states - 1);
    }
    previous = arc.src;
    check_arc(arc, num_states);
  }
  for (int32_t state = 0; state < num_states; ++state) {
    const float cost = fst.final_costs[state];
    if (!is_usable_cost(cost)) {
      fail("state ", state, " has the final cost ", std::isnan(cost) ? "NaN" : "-inf",
           "; rebuild the graph with costs that are -ln(probability)");
    }
  }
}

Fst make_fst(std::vector<Arc> arcs, std::span<const FinalState> finals, int32_t start,
             std::vector<int32_t> output_labels) {
  check_output_labels(output_labels, arcs.size());
  if (arcs.empty() && finals.empty()) return {};
  int32_t lowest = start, highest = start;
  const auto include = [&](int32_t state) {
    lowest = std::min(lowest, state);
    highest = std::max(highest, state);
  };
  for (const Arc& arc : arcs) include(arc.src), include(arc.dst);
  for (const FinalState& final : finals) include(final.state);
  if (lowest < 0) fail("states count from 0, but one is ", lowest);
  if (highest > 2 * std::ssize(arcs) + std::ssize(finals) + kMostUnusedStates) {
    fail("state ", highest, " is far beyond what ", arcs.size(),
         " arcs can reach; number the states from 0");
  }

  check_size(int64_t{1} + highest, std::ssize(arcs));
  Fst fst = sorted_by_source({start, std::move(arcs), std::vector<float>(highest + 1, kNotFinal),
                              std::move(output_labels)});
  for (const FinalState& final : finals) fst.final_costs[final.state] = final.cost;
  check_fst(fst);
  return fst;
}

}  // namespace chaincore
