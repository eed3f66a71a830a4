// A denominator with its arcs grouped by (destination, pdf), for the scaled passes.
//
// In a chain graph nearly every state has two incoming pdfs: one on its self-loop, and one on all
// other arcs. The emission can then be taken out of the sum over those arcs. An arc with any other
// pdf is called a stray.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/log_graph.h"

namespace chaincore {

// A weight is 0 only where there is no such arc.
struct GroupedGraph {
  struct State {
    int32_t enter_pdf, loop_pdf;
    double loop_weight;
    double init;
    double entered_init;  // sum of weight * init[src] over the entering arcs: what the leak brings
    double start_weight;  // alpha[0], before scaling
    double final_weight;  // divided by the largest final weight
  };
  struct WeightedArc {
    int32_t src, dst, pdf;
    double weight;
  };

  std::vector<State> states;          // numbered as in the LogGraph
  std::vector<WeightedArc> entering;  // those with their destination's enter_pdf; sorted by dst
  std::vector<WeightedArc> strays;    // sorted by dst
  double log_final_scale;             // the log of the largest final weight
  bool ends_anywhere;                 // all final weights are equal

  int32_t num_states() const { return static_cast<int32_t>(states.size()); }
};

// The weights of a denominator's states, numbered as in its LogGraph.
struct StateWeights {
  std::vector<double> init, start;
};

GroupedGraph group_arcs(const LogGraph& graph, const StateWeights& weights);

}  // namespace chaincore
