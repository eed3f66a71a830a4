// A denominator's epsilon arcs, in the form that every device takes.
//
// The graph means what it would with its epsilons removed: each path of epsilons and the labelled
// arc that follows it are one arc, and each path of epsilons to a final state is a final weight.
// Between frames, mass therefore rests only in the start state and in the states that labelled arcs
// enter. Only those have initial probabilities, leak, and may end a chunk.
//
// A state that epsilon arcs enter becomes a junction, and those arcs are its feeds. A junction
// takes no frame. After the leak and before a frame's arcs, each is computed in turn:
//
//   leaked[junction] = sum over its feeds of w * leaked[src]
//
// Labelled arcs may leave a junction, but none enters one. If mass can also rest in the state, it
// is split into a plain state and a junction. The former feeds the latter with weight 1, and all
// the arcs leave the latter.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/log_graph.h"

namespace chaincore {

// Junctions are the last states of their LogGraph. A feed comes from a plain state, or from a
// junction of an earlier level, so the junctions of one level can be computed side by side.
struct Junctions {
  struct Feed {
    int32_t src, dst;
    double log_weight;
  };

  std::vector<int32_t> first_of_level;  // [levels + 1], as states of the LogGraph
  std::vector<int32_t> first_feed{0};   // [junctions + 1]
  std::vector<Feed> feeds;              // sorted by dst and then by src; no two are parallel

  // The first junction's number, which is also the count of plain states.
  int32_t first() const { return first_of_level.front(); }
  int32_t end() const { return first_of_level.back(); }
  int32_t size() const { return end() - first(); }
  int32_t num_levels() const { return static_cast<int32_t>(first_of_level.size()) - 1; }
  std::span<const Feed> feeds_of(int32_t junction) const {
    const int32_t* range = &first_feed[junction - first()];
    return {feeds.data() + range[0], feeds.data() + range[1]};
  }
};

// Takes the epsilon arcs out of `graph`, and throws std::invalid_argument if they form a cycle.
//
// The start state is still state 0. The junctions' final weights are folded into the plain states'.
// If there are any junctions, a pass must visit every state on every frame, since `successors` and
// `frames_to_final` cannot narrow its window.
Junctions take_junctions(LogGraph& graph);

}  // namespace chaincore
