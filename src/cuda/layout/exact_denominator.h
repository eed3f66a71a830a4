// A denominator laid out for the exact pass.
#pragma once

#include "cuda/layout/arcs.h"
#include "cuda/runtime/arena.h"
#include "graph/compiled_denominator.h"

namespace chaincore::cuda {

// Pointers are to device memory. States are numbered as in the LogGraph, with the junctions last.
struct ExactView {
  int32_t num_plain, num_states, num_arcs, num_pdfs, num_levels;
  const ListedState* states;
  const ListedArc* entering;
  const double *log_start, *log_init, *log_final;  // by plain state
  const int32_t *first_of_level, *first_feed;      // as in Junctions
  const Junctions::Feed* feeds;
};

class ExactDenominator {
 public:
  explicit ExactDenominator(const CompiledDenominator& compiled);

  ExactView put(Arena& arena) const;

 private:
  const CompiledDenominator& compiled_;
  std::vector<ListedState> states_;
  std::vector<ListedArc> entering_;
};

}  // namespace chaincore::cuda
