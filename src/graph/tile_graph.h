// A GroupedGraph laid out for the CPU's tile kernels, with weights of type T.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/block_matrix.h"
#include "graph/grouped_graph.h"
#include "graph/twins.h"

namespace chaincore {

// The backward pass adds to a source's beta once for each block that has it as a column, and a long
// running sum drops its small terms. So after each stretch of blocks, the betas that have taken
// many terms are settled: moved, without loss, into a second sum.
struct Settling {
  static constexpr int kStretchBlocks = 16;
  struct Move {
    int32_t column, second_sum;
  };

  std::vector<int32_t> first_move;  // [stretches + 1]
  std::vector<Move> moves;
  std::vector<int32_t> columns;  // [second sums]
};

// The states' arcs that are not in the matrix, grouped by one of their ends.
template <class T>
struct StrayRuns {
  struct Run {
    int32_t state, begin, end;
  };
  struct Arc {
    int32_t other_state, pdf;
    int32_t enter_pdf;  // of its destination
    T weight, src_init;
  };

  std::vector<Run> runs;
  std::vector<Arc> arcs;
};

// States are padded to whole blocks, and numbered in the order of the matrix's rows.
template <class T>
struct TileGraph {
  struct State {
    int32_t enter_pdf, loop_pdf;
    T loop_weight, init;
    T entered_init, entered_weight;  // over the entering arcs: the sums of w * init[src], and of w
  };

  int32_t num_states, num_pdfs;
  // A row for each destination. A column for each source, and then one for each pair of twins.
  BlockMatrix<T> entering;
  std::vector<Twins> twins;
  Settling settling;
  std::vector<State> states;
  StrayRuns<T> strays_by_dst, strays_by_src;
  // Pdf -1 - k stands for pdf_aliases[k]. A pdf with very many arcs is spread over aliases, so that
  // no sum of posteriors gets long.
  std::vector<int32_t> pdf_aliases;
  std::vector<T> start_weights;
  std::vector<double> final_weights;
  bool ends_anywhere;

  int32_t num_columns() const { return num_states + static_cast<int32_t>(twins.size()); }
};

TileGraph<double> make_tile_graph(const GroupedGraph& grouped, int32_t num_pdfs);
TileGraph<float> in_float32(const TileGraph<double>& graph);

}  // namespace chaincore
