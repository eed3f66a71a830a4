// The junctions of a tile graph (see graph/junctions.h), as sums over its slots.
//
// Most junctions of a CTC graph only add two states, and are kept as twins. The others are weighted
// sums, of perhaps thousands of terms. Those are taken in float64 even in the float32 pass, so that
// they drop no small term and add no rounded weight to a path.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/layout/twins.h"
#include "graph/grouped_graph.h"

namespace chaincore {

// Each sum reads only slots that no later sum writes.
struct WeightedSums {
  struct Sum {
    int32_t slot, num_terms;
  };
  struct Term {
    int32_t slot;
    double weight;
  };

  std::vector<Sum> sums;
  std::vector<Term> terms;  // those of one sum after another
};

struct TileJunctions {
  int32_t first_twins;       // the slot of the first pair's sum; the others follow it
  std::vector<Twins> twins;  // they come before the weighted sums on the way forward
  WeightedSums by_junction;  // for alpha: each other junction's feeds
  WeightedSums by_source;    // for beta: the same feeds, grouped by where they come from

  int32_t end_slot() const { return first_twins + static_cast<int32_t>(twins.size()); }
};

struct JunctionPlan {
  std::vector<int32_t> slots;  // of each state and junction of the GroupedGraph
  TileJunctions junctions;
};

// States keep their numbers. The weighted sums start at `first_slot`, and the twins follow them.
// Feeds that weigh less than `lowest_weight` are raised to it.
JunctionPlan plan_junctions(const GroupedGraph& graph, int32_t first_slot, double lowest_weight);

// Replaces each slot i with numbers[i].
void renumber_states(TileJunctions& junctions, std::span<const int32_t> numbers);

}  // namespace chaincore
