// A GroupedGraph laid out for the CPU's tile kernels, with weights of type T.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cpu/layout/settling.h"
#include "cpu/layout/tile_junctions.h"
#include "cpu/layout/tile_matrix.h"
#include "graph/compiled_denominator.h"

namespace chaincore {

// The states' arcs that are not in the matrix, grouped by one of their ends.
template <class T>
struct StrayRuns {
  struct Run {
    int32_t state, begin, end;
    T init, fed_weight;  // of that state or junction, as in the GroupedGraph
  };
  struct Arc {
    int32_t other_state, pdf;
    T weight, src_init;
  };

  std::vector<Run> runs;
  std::vector<Arc> arcs;
};

template <class T>
struct TileState {
  int32_t enter_pdf, loop_pdf;
  uint32_t spare : 31, is_entered_by_strays : 1;
  T loop_weight, init;
  T entered_init, entered_weight;  // sums over the entering arcs of w * init and w * fed_weight
};

// States are padded to whole blocks, and numbered in the order of the matrix's rows.
//
// A pass works in one array of slots: the states, the junctions, the spares, the second sums
// of Settling, and each run of strays.
template <class T>
struct TileGraph {
  int32_t num_states, num_pdfs;
  int32_t first_second_sum;
  // A row for each destination. A column's index is the slot of a state or a junction.
  TileMatrix<T> entering;
  TileJunctions junctions;
  Settling settling;
  std::vector<TileState<T>> states;
  StrayRuns<T> strays_by_dst, strays_by_src;
  // Pdf -1 - k stands for pdf_aliases[k]. A pdf with very many arcs is spread over aliases, so that
  // no sum of posteriors gets long.
  std::vector<int32_t> pdf_aliases;
  std::vector<T> start_weights;
  std::vector<double> final_weights;
  bool ends_anywhere;
  bool strays_leave_junctions = false;

  int64_t first_stray_sum() const { return first_second_sum + std::ssize(settling.columns); }
  int64_t num_slots() const {
    return first_stray_sum() +
           std::max(std::ssize(strays_by_dst.runs), std::ssize(strays_by_src.runs));
  }
};

// The denominator's layout in T, which is built by the first call that needs it.
template <class T>
const TileGraph<T>& tile_graph(const CompiledDenominator& denominator);

}  // namespace chaincore
