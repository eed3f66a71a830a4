// A graph as plain lists of arcs, which is how the numerator and the exact pass take it.
#pragma once

#include <cstdint>
#include <span>

#include "graph/log_graph.h"

namespace chaincore::cuda {

struct alignas(16) ListedArc {
  int32_t src, dst;
  int32_t slot;      // where its output and its posterior are; in a denominator, that is its pdf
  float log_weight;  // exact, since a cost is a float
};

// An array of these has one more than there are states, to mark where the last one's arcs end.
struct alignas(16) ListedState {
  int32_t first_entering, first_leaving;
  int32_t layer;    // only in a lattice: the frames that it takes to get here
  float log_final;  // only in a numerator
};

// Sorts `arcs` by destination into `entering`, and sets each `first_entering`, which must be 0.
inline void list_entering(std::span<const ListedArc> arcs, std::span<ListedState> states,
                          ListedArc* entering) {
  for (const ListedArc& arc : arcs) ++states[arc.dst].first_entering;
  for (int32_t end = 0; ListedState& state : states) {
    state.first_entering = end += state.first_entering;
  }
  for (auto arc = arcs.rbegin(); arc != arcs.rend(); ++arc) {
    entering[--states[arc->dst].first_entering] = *arc;
  }
}

}  // namespace chaincore::cuda
