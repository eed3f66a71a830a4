// The GPU's numbering of a denominator's states.
//
// A bundle is up to kBundleStates states that have the same two pdfs and the same self-loop. One
// thread takes it, and so looks up two emissions for all its states, and adds up their posteriors
// as it goes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cuda/tuning.h"
#include "graph/grouped_graph.h"

namespace chaincore::cuda {

// Larger bundles come first, and member m of bundle b is the state first[m] + b. So neighbouring
// threads take neighbouring states. A state that strays enter has a bundle to itself, and these
// come last.
struct BundleShape {
  int32_t first[kBundleStates];
  int32_t count[kBundleStates];  // of the bundles that have such a member
  int32_t first_strayed;

  constexpr int32_t num_bundles() const { return count[0]; }
  constexpr int32_t num_states() const { return first[0] + count[0]; }
  constexpr int32_t num_strayed() const { return num_bundles() - first_strayed; }
  constexpr bool has(int32_t bundle, int member) const { return bundle < count[member]; }
};

struct Bundles {
  BundleShape shape;
  std::vector<int32_t> numbers;    // a state's number here, indexed by that in the GroupedGraph
  std::vector<int32_t> originals;  // the inverse of `numbers`

  // A junction keeps its number.
  int32_t number_of_source(int32_t src) const {
    return src < shape.num_states() ? numbers[src] : src;
  }
  // The GroupedGraph's number of one state of each bundle.
  std::span<const int32_t> leaders() const { return std::span(originals).subspan(shape.first[0]); }
};

Bundles make_bundles(const GroupedGraph& graph);

}  // namespace chaincore::cuda
