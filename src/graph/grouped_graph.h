// A denominator with its arcs grouped by (destination, pdf), for the scaled passes.
//
// In a chain graph nearly every state has two incoming pdfs: one on its self-loop, and one on all
// other arcs. The emission can then be taken out of the sum over those arcs. An arc with any other
// pdf is called a stray. A source from num_states() on is a junction (see graph/junctions.h).
#pragma once

#include <cstdint>
#include <vector>

#include "graph/junctions.h"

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
  // A junction is a weighted sum of plain states, by way of any earlier junctions.
  struct Junction {
    double init;        // that sum over their initial probabilities: what the leak brings
    double fed_weight;  // the sum of those weights
  };
  struct WeightedArc {
    int32_t src, dst, pdf;
    double weight;
  };

  std::vector<State> states;          // the plain ones, numbered as in the LogGraph
  std::vector<WeightedArc> entering;  // those with their destination's enter_pdf; sorted by dst
  std::vector<WeightedArc> strays;    // sorted by dst
  std::vector<Junction> junctions;
  std::vector<WeightedArc> feeds;       // in the order of Junctions::feeds; their pdf is -1
  std::vector<int32_t> first_of_level;  // as in Junctions
  double log_final_scale;               // the log of the largest final weight
  bool ends_anywhere;                   // all final weights are equal

  int32_t num_states() const { return static_cast<int32_t>(states.size()); }
  int32_t num_junctions() const { return static_cast<int32_t>(junctions.size()); }
  // These two take a plain state or a junction.
  double init(int32_t src) const {
    return src < num_states() ? states[src].init : junctions[src - num_states()].init;
  }
  double fed_weight(int32_t src) const {
    return src < num_states() ? 1 : junctions[src - num_states()].fed_weight;
  }
};

// The weights of a denominator's states, numbered as in its LogGraph.
struct StateWeights {
  std::vector<double> init, start;
};

GroupedGraph group_arcs(const LogGraph& graph, const Junctions& junctions,
                        const StateWeights& weights);

}  // namespace chaincore
