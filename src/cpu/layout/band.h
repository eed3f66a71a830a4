// A numerator whose states stand in a row, with arcs that go 0, 1 or 2 states ahead. Those of CTC
// do, and those of most transcripts with one pronunciation a word. SIMD can run along such states.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graph/log_graph.h"

namespace chaincore {

// Arrays are indexed by state, and have kPadding more entries, for states that no arc enters. State
// 0 is the start.
struct Band {
  static constexpr int kArcs = 3, kPadding = 16;

  int32_t num_states;
  std::array<std::vector<double>, kArcs> log_weight;  // [k]: of the arc from k states before
  std::vector<int32_t> loop_pdf, enter_pdf;           // of arc 0, and of the others
  // whether any loop_pdf differs from its enter_pdf
  bool has_loop_pdfs;
  std::vector<double> log_final;
  std::vector<int32_t> frames_to_final;  // the fewest; kNever if there is no way
};

// Returns nothing if the graph has another shape. It also does for a graph with no self-loop, since
// such a lattice has few states alive on a frame, and is quicker arc by arc.
std::optional<Band> make_band(const LogGraph& graph);

}  // namespace chaincore
