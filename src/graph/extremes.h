// The extremes of a denominator's weights, and the bounds on underflow that follow from them.
#pragma once

#include "graph/grouped_graph.h"
#include "scaling/trust.h"

namespace chaincore {

// A path of feeds and the arc that follows it count as one arc here.
struct Extremes {
  double lowest_weight;              // of any arc, and at most 1
  double lowest_start, lowest_init;  // of those above 0
  bool leaks_to_all;                 // no initial probability is 0
  double most_arcs_into;             // the most arcs into one state; each counts as max(weight, 1)
  double most_strays_into;           // the same, counting only strays
  double most_weight_into;           // the largest sum of weights into one state
  double all_products;               // the products in a frame; each counts as 1 + its weight
  double log_final_scale;
  int32_t longest_path;  // the most feeds and arcs that a path takes in one frame
  int32_t roundings;     // the most of those whose weights or sums are rounded
};

Extremes find_extremes(const GroupedGraph& graph);

template <class T>
ScaledBounds scaled_bounds(const Extremes& extremes, const DenominatorOptions& options);

}  // namespace chaincore
