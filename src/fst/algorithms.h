// The algorithms that training graphs are made with. Each takes FSTs that pass check_fst.
#pragma once

#include <algorithm>
#include <ranges>

#include "chaincore/fst.h"
#include "message.h"

namespace chaincore {

enum class Side { kInput, kOutput };

// The same FST, with each state's arcs sorted by the label on `side`, and then by the other.
Fst sort_arcs(const FstView& fst, Side side);

// Keeps the states that lie on a path from the start to a final state, in their order.
Fst trim(Fst fst);

// The paths of `left` whose output labels are the input labels of a path of `right`, each pair of
// paths once, and trimmed. `sorted` is kOutput if `left` is sorted by its output labels, and kInput
// if `right` is by its input labels. Of that FST, only the arcs that match are visited.
Fst compose(const FstView& left, const FstView& right, Side sorted);

// An equal FST with no arc that is epsilon on both sides, trimmed. Where several paths become one
// arc, it gets the cost of the cheapest.
Fst remove_epsilons(const FstView& fst);

// An acceptor with no costs, in which each sequence of the input labels has one path. With
// `by_last_label`, all the arcs into a state have the same label, and none leads to the start.
Fst determinize(const FstView& fst, bool by_last_label);

// The acceptor that has each path of `phones` at every length, an arc for each frame. An arc of
// `phones` has the label of its phone's first frame as its input, and that of the others as its
// output. Each such frame costs `frame_cost`. A `blank_label` of 0 means the chain topology.
Fst expand_to_frames(const FstView& phones, int32_t blank_label, float frame_cost);

// The places in `fst.arcs` of the arcs that leave `state`.
inline auto arcs_leaving(const FstView& fst, int32_t state) {
  const auto found = std::ranges::equal_range(fst.arcs, state, {}, &Arc::src);
  return std::views::iota(static_cast<int32_t>(found.begin() - fst.arcs.begin()),
                          static_cast<int32_t>(found.end() - fst.arcs.begin()));
}

// Stops an FST that is being built from growing past the limits.
inline void check_size(int64_t num_states, int64_t num_arcs) {
  if (num_states > kMaxStates || num_arcs > kMaxArcs) {
    fail("the FST has ", num_states, " states and ", num_arcs, " arcs; the limits are ", kMaxStates,
         " and ", kMaxArcs);
  }
}

}  // namespace chaincore
