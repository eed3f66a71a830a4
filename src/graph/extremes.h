// The extremes of a denominator's weights, and the bounds on underflow that follow from them.
#pragma once

#include "graph/grouped_graph.h"
#include "scaling/trust.h"

namespace chaincore {

struct Extremes {
  double lowest_weight;              // of an arc, or 1
  double lowest_start, lowest_init;  // of those above 0
  bool leaks_to_all;                 // no initial probability is 0
  double most_arcs_into;             // of one state, an arc counting as max(weight, 1)
  double most_strays_into;           // likewise
  double most_weight_into;           // of one state
  double all_products;               // of a frame, each counting as 1 + its weight
  double log_final_scale;
};

Extremes find_extremes(const GroupedGraph& graph);

template <class T>
ScaledBounds scaled_bounds(const Extremes& extremes, const DenominatorOptions& options);

}  // namespace chaincore
