// Everything that a DenominatorGraph holds.
#pragma once

#include <tuple>
#include <vector>

#include "chaincore/denominator_graph.h"
#include "cpu/layout/tile_graph.h"
#include "graph/extremes.h"
#include "graph/grouped_graph.h"
#include "graph/log_graph.h"

namespace chaincore {

struct CompiledDenominator {
  // These refer to the original FST, with its own numbering and any unreachable states.
  int32_t num_arcs, num_pdfs;
  Boundary boundary;
  std::vector<double> initial_probs;

  // For the exact pass. The graph's final weights follow the boundary.
  LogGraph exact;
  std::vector<double> log_init, log_start;

  // For the scaled passes.
  GroupedGraph grouped;
  Extremes extremes;
  TileGraph<double> tiled_float64;
  TileGraph<float> tiled_float32;

  template <class T>
  const TileGraph<T>& tiled() const {
    return std::get<const TileGraph<T>&>(std::tie(tiled_float32, tiled_float64));
  }
};

}  // namespace chaincore
