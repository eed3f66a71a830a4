// Everything that a DenominatorGraph holds.
#pragma once

#include <tuple>
#include <vector>

#include "chaincore/denominator_graph.h"
#include "graph/built_once.h"
#include "graph/extremes.h"
#include "graph/grouped_graph.h"
#include "graph/junctions.h"
#include "graph/log_graph.h"

namespace chaincore {

template <class T>
struct TileGraph;

struct CompiledDenominator {
  // These refer to the original FST, with its own numbering and any unreachable states.
  int32_t num_arcs, num_pdfs;
  Boundary boundary;
  std::vector<double> initial_probs;

  // For the exact pass. The graph's final weights follow the boundary.
  LogGraph exact;
  Junctions junctions;
  std::vector<double> log_init, log_start;

  // For the scaled passes.
  GroupedGraph grouped;
  Extremes extremes;

  // The CPU keeps its layouts here, so that every copy of the graph shares them.
  std::tuple<BuiltOnce<TileGraph<float>>, BuiltOnce<TileGraph<double>>> cpu_layouts;
};

}  // namespace chaincore
