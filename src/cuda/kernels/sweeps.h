// The recursions of a scaled pass. A block takes one or two pieces through their frames in one
// direction. Alpha and beta do not depend on each other, so their blocks run at the same time.
#pragma once

#include "cuda/plan/scaled_job.h"

namespace chaincore::cuda {

enum class Directions { kForward, kBackward, kBoth };

// With S states, J junctions and K strays. Each array has a value for each of the block's lanes.
struct SweepMemory : BlockMemory {
  int32_t lanes;   // only 1 if there are junctions
  Place gathered;  // [S + J + K]: the vector that the frame's matrix multiplies
  Place sums;      // [slots]: the product
  Place x;         // [pdfs]: the frame's emissions, before they are rescaled

  template <class T, class Index>
  SweepMemory(const ScaledView<T, Index>& graph, int32_t lanes, size_t shared_limit)
      : BlockMemory(shared_limit), lanes(lanes) {
    const size_t size = lanes * sizeof(T);
    gathered = place(size * graph.num_columns());
    sums = place(size * std::max(graph.entering.num_slots, graph.leaving.num_slots));
    x = place(size * graph.num_pdfs);
  }
};

template <class T, class Index>
struct SweepArguments {
  ScaledView<T, Index> graph;
  ScaledJob<T> job;
  Pieces pieces;
  Kept<T> kept;
  Directions directions;
  SweepMemory memory;
  Overflow overflow;

  // One for each direction and each `lanes` pieces.
  constexpr int64_t num_tasks() const {
    return (pieces.count + memory.lanes - 1) / memory.lanes *
           (directions == Directions::kBoth ? 2 : 1);
  }
};

template <class T, class Index>
void launch_sweeps(const SweepArguments<T, Index>& arguments, const Queue& queue);

}  // namespace chaincore::cuda
