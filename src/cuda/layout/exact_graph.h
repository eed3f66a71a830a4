// A LogGraph laid out for the GPU's exact pass, in which every sum is a gather.
#pragma once

#include <algorithm>
#include <vector>

#include "cuda/runtime/arena.h"
#include "graph/log_graph.h"

namespace chaincore::cuda {

// Arcs are numbered as in the LogGraph, and so sorted by source.
struct alignas(16) ExactArc {
  int32_t arc, src, pdf;
  float log_weight;  // exact, since a cost is a float
};

// An arc's neighbours among those with its pdf; -1 and kNever at the ends.
struct PdfLink {
  int32_t pdf, previous, next;
};

// Pointers are to device memory.
struct ExactView {
  int32_t num_states;
  bool has_epsilon;
  const int32_t* first_leaving;   // [states + 1], into the arcs
  const int32_t* first_entering;  // [states + 1], into `entering`
  const ExactArc* entering;       // sorted by destination
  const PdfLink* links;           // [arcs]
  const double* log_final;        // [states]
  const Window* windows;          // [frames + 1]: the states that may be alive; a numerator's only
};

// The most states and arcs that any one frame has.
struct ExactExtent {
  int32_t states = 0, arcs = 0;

  void cover(ExactExtent other) {
    states = std::max(states, other.states);
    arcs = std::max(arcs, other.arcs);
  }
};

// The arrays of several graphs, end to end.
class ExactGraphs {
 public:
  // For a denominator, in which any state may be alive in any frame.
  explicit ExactGraphs(const LogGraph& denominator);
  ExactGraphs() = default;

  // Replaces the contents with numerators, reusing the memory. Their paths begin in the start
  // state, and have as many arcs as the sequence has frames.
  void assign(const SupervisionView& numerators, int64_t num_pdfs);

  ExactExtent extent() const { return extent_; }
  // Returns [graphs].
  const ExactView* put(Arena& arena) const;

 private:
  // Where one graph's part of each array begins.
  struct Part {
    int32_t num_states;
    bool has_epsilon;
    size_t state, arc, window;
  };

  void add(const LogGraph& graph);
  void add_windows(LogGraph& graph, int32_t length);

  std::vector<Part> parts_;
  // The arrays that are indexed by state have one extra entry for each graph.
  std::vector<int32_t> first_leaving_, first_entering_;
  std::vector<double> log_final_;
  std::vector<ExactArc> entering_;
  std::vector<PdfLink> links_;
  std::vector<Window> windows_;
  std::vector<int32_t> latest_arc_;  // by pdf; -1 between graphs
  ExactExtent extent_;
};

}  // namespace chaincore::cuda
