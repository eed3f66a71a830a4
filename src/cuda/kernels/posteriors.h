// A scaled pass's posteriors, from the alphas and betas that its sweeps kept. Frames do not depend
// on each other here, so a block takes one at a time, and even one sequence fills the card.
#pragma once

#include "cuda/plan/scaled_job.h"

namespace chaincore::cuda {

// With B bundles and K strays.
struct PosteriorMemory : BlockMemory {
  Place terms;  // [2 B + K]
  Place sums;   // [slots]: the terms added up by pdf
  Place x;      // [pdfs]: the frame's emissions, rescaled for alpha

  template <class T, class Index>
  PosteriorMemory(const ScaledView<T, Index>& graph, size_t shared_limit)
      : BlockMemory(shared_limit) {
    terms = place(sizeof(T) * (size_t{2} * graph.bundles.num_bundles() + graph.num_strays));
    sums = place(sizeof(T) * graph.by_pdf.num_slots);
    x = place(sizeof(T) * graph.num_pdfs);
  }
};

template <class T, class Index>
struct PosteriorArguments {
  ScaledView<T, Index> graph;
  ScaledJob<T> job;
  Pieces pieces;
  Kept<T> kept;
  PosteriorMemory memory;
  Overflow overflow;
};

template <class T, class Index>
void launch_posteriors(const PosteriorArguments<T, Index>& arguments, const Queue& queue);

}  // namespace chaincore::cuda
