// A numerator in the form that the search for its best path takes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/layout/diagonals.h"
#include "graph/log_graph.h"

namespace chaincore {

// State 0 is the start. If the only cycles are self-loops, as in a transcript, no arc goes back.
// The states that matter on a frame are then a narrow window, which moves along the transcript.
class PathGraph {
 public:
  struct EnteringArc {
    int32_t src, pdf;
    int32_t original;  // its place among the arcs that the caller gave
    float log_weight;
  };

  explicit PathGraph(const LogGraph& graph);

  int32_t num_states() const { return static_cast<int32_t>(log_final.size()); }
  // Of arcs that tie, the first wins.
  std::span<const EnteringArc> entering(int32_t state) const {
    return {arcs_.data() + first_entering_[state], arcs_.data() + first_entering_[state + 1]};
  }
  // Windows that hold all the states one arc after, or one arc before, those of `window`.
  Window successors(Window window) const { return reach(ahead_, window); }
  Window predecessors(Window window) const { return reach(back_, window); }

  std::vector<double> log_final;         // [states]
  std::vector<int32_t> frames_to_final;  // [states], the fewest; kNever if there is no way
  std::vector<int32_t> final_states;     // of those that tie, the first wins
  Diagonals diagonals;

 private:
  static Window reach(const std::vector<Window>& bounds, Window window);

  std::vector<EnteringArc> arcs_;
  std::vector<int32_t> first_entering_;  // [states + 1]
  // [states]. `begin` holds for this state and all later ones, `end` for it and all earlier ones.
  std::vector<Window> ahead_, back_;
};

}  // namespace chaincore
