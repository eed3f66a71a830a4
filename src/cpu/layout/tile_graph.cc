#include "cpu/layout/tile_graph.h"

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "scaling/range.h"

namespace chaincore {
namespace {

// Limits the arcs that add to one posterior: the first kLongestSum uses of a pdf get the pdf
// itself, the next kLongestSum get an alias of it, and so on.
class Spreader {
 public:
  Spreader(int32_t size, std::vector<int32_t>& aliases)
      : uses_(size), current_(size), aliases_(aliases) {
    std::iota(current_.begin(), current_.end(), 0);
  }

  int32_t operator()(int32_t pdf) {
    if (++uses_[pdf] % kLongestSum == 0) {
      aliases_.push_back(pdf);
      current_[pdf] = -static_cast<int32_t>(aliases_.size());
    }
    return current_[pdf];
  }

 private:
  static constexpr int32_t kLongestSum = 256;

  std::vector<int32_t> uses_, current_;
  std::vector<int32_t>& aliases_;
};

class TileGraphBuilder {
 public:
  TileGraphBuilder(const GroupedGraph& grouped, TileGraph<double>& graph)
      : grouped_(grouped),
        graph_(graph),
        numbers_(graph.num_states),
        spread_pdf_(graph.num_pdfs, graph.pdf_aliases) {}

  void add_matrix() {
    std::vector<MatrixEntry> entries;
    for (const auto& arc : grouped_.entering) entries.push_back({arc.dst, arc.src, arc.weight});
    graph_.twins = merge_twins(graph_.num_states, entries);
    graph_.entering = make_block_matrix(graph_.num_states, num_columns(), entries);
    for (int32_t number = 0; const int32_t row : graph_.entering.rows) numbers_[row] = number++;
    for (auto& column : graph_.entering.columns) {
      if (column.index < graph_.num_states) column.index = numbers_[column.index];
    }
    for (Twins& twins : graph_.twins) twins = {numbers_[twins.one], numbers_[twins.other]};
  }

  // Turns the matrix's columns into slots.
  void add_slots() {
    BlockMatrix<double>& matrix = graph_.entering;
    const Spares spares = assign_spares(matrix, num_columns());
    graph_.first_second_sum = spares.end_slot;
    graph_.settling = plan_settling(matrix, num_columns(), spares);
    for (int32_t j = 0; j < graph_.num_states; ++j) graph_.states[j].spare = spares.of_state[j];
    for (int64_t b = 0; b < matrix.num_blocks(); ++b) {
      for (int32_t c = matrix.first_column[b]; c < matrix.first_column[b + 1]; ++c) {
        matrix.columns[c].index = spares.slot(matrix.columns[c].index, b);
      }
    }
  }

  void add_states() {
    const int32_t any_pdf = grouped_.states.front().enter_pdf;
    const GroupedGraph::State padding{any_pdf, any_pdf, 0, 0, 0, 0, 0};
    for (const int32_t row : graph_.entering.rows) {
      const auto& state = row < grouped_.num_states() ? grouped_.states[row] : padding;
      const int32_t enter_pdf = spread_pdf_(state.enter_pdf);
      const int32_t loop_pdf = state.loop_weight > 0 ? spread_pdf_(state.loop_pdf) : enter_pdf;
      graph_.states.push_back({.enter_pdf = enter_pdf,
                               .loop_pdf = loop_pdf,
                               .spare = 0,
                               .is_entered_by_strays = false,
                               .loop_weight = state.loop_weight,
                               .init = as_weight<double>(state.init),
                               .entered_init = as_weight<double>(state.entered_init),
                               .entered_weight = 0});
      graph_.start_weights.push_back(as_weight<double>(state.start_weight));
      graph_.final_weights.push_back(state.final_weight);
    }
    for (const auto& arc : grouped_.entering) {
      graph_.states[numbers_[arc.dst]].entered_weight += arc.weight;
    }
  }

  void add_strays() {
    std::vector<Arc> strays = grouped_.strays;
    for (Arc& arc : strays) arc = {numbers_[arc.src], numbers_[arc.dst], arc.pdf, arc.weight};
    graph_.strays_by_dst = in_runs(strays, &Arc::dst, &Arc::src);
    graph_.strays_by_src = in_runs(strays, &Arc::src, &Arc::dst);
    for (auto& arc : graph_.strays_by_dst.arcs) arc.pdf = spread_pdf_(arc.pdf);
    for (const Arc& arc : strays) graph_.states[arc.dst].is_entered_by_strays = true;
  }

 private:
  using Arc = GroupedGraph::WeightedArc;

  int32_t num_columns() const {
    return graph_.num_states + static_cast<int32_t>(graph_.twins.size());
  }

  StrayRuns<double> in_runs(std::vector<Arc> arcs, int32_t Arc::* own, int32_t Arc::* other) const {
    std::ranges::stable_sort(arcs, {}, own);
    StrayRuns<double> strays;
    for (int32_t at = 0; const Arc& arc : arcs) {
      if (at == 0 || strays.runs.back().state != arc.*own)
        strays.runs.push_back({arc.*own, at, at});
      strays.arcs.push_back({arc.*other, arc.pdf, arc.weight, graph_.states[arc.src].init});
      strays.runs.back().end = ++at;
    }
    return strays;
  }

  const GroupedGraph& grouped_;
  TileGraph<double>& graph_;
  std::vector<int32_t> numbers_;  // a state's number here, indexed by that in the GroupedGraph
  Spreader spread_pdf_;
};

StrayRuns<float> in_float32(const StrayRuns<double>& strays) {
  StrayRuns<float> result;
  for (const auto& run : strays.runs) result.runs.push_back({run.state, run.begin, run.end});
  for (const auto& arc : strays.arcs) {
    result.arcs.push_back(
        {arc.other_state, arc.pdf, as_weight<float>(arc.weight), as_weight<float>(arc.src_init)});
  }
  return result;
}

TileGraph<double> make_tile_graph(const GroupedGraph& grouped, int32_t num_pdfs) {
  TileGraph<double> graph;
  graph.num_states = (grouped.num_states() + kBlockRows - 1) / kBlockRows * kBlockRows;
  graph.num_pdfs = num_pdfs;
  graph.ends_anywhere = grouped.ends_anywhere;
  TileGraphBuilder builder(grouped, graph);
  builder.add_matrix();
  builder.add_states();
  builder.add_slots();
  builder.add_strays();
  return graph;
}

TileGraph<float> in_float32(const TileGraph<double>& graph) {
  constexpr auto round = as_weight<float>;
  TileGraph<float> result{.num_states = graph.num_states,
                          .num_pdfs = graph.num_pdfs,
                          .first_second_sum = graph.first_second_sum,
                          .entering = {graph.entering.rows,
                                       graph.entering.first_column,
                                       graph.entering.block_sizes,
                                       {}},
                          .twins = graph.twins,
                          .settling = graph.settling,
                          .states = {},
                          .strays_by_dst = in_float32(graph.strays_by_dst),
                          .strays_by_src = in_float32(graph.strays_by_src),
                          .pdf_aliases = graph.pdf_aliases,
                          .start_weights = {},
                          .final_weights = graph.final_weights,
                          .ends_anywhere = graph.ends_anywhere};
  result.entering.columns.reserve(graph.entering.columns.size());
  for (const auto& column : graph.entering.columns) {
    auto& rounded = result.entering.columns.emplace_back();
    std::ranges::transform(column.weights, rounded.weights, round);
    rounded.index = column.index;
  }
  for (const auto& state : graph.states) {
    result.states.push_back({state.enter_pdf, state.loop_pdf, state.spare,
                             state.is_entered_by_strays, round(state.loop_weight),
                             round(state.init), round(state.entered_init),
                             round(state.entered_weight)});
  }
  for (const double weight : graph.start_weights) result.start_weights.push_back(round(weight));
  return result;
}

}  // namespace

template <class T>
const TileGraph<T>& tile_graph(const CompiledDenominator& denominator) {
  return std::get<BuiltOnce<TileGraph<T>>>(denominator.cpu_layouts).get([&] {
    TileGraph<double> graph = make_tile_graph(denominator.grouped, denominator.num_pdfs);
    if constexpr (std::is_same_v<T, float>) {
      return in_float32(graph);
    } else {
      return graph;
    }
  });
}

template const TileGraph<float>& tile_graph(const CompiledDenominator&);
template const TileGraph<double>& tile_graph(const CompiledDenominator&);

}  // namespace chaincore
