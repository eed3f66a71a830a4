#include "cpu/layout/tile_graph.h"

#include <algorithm>
#include <numeric>

#include "scaling/range.h"

namespace chaincore {
namespace {

// Limits the arcs that add to one posterior. The first kLongestSum uses of a pdf get the pdf
// itself, and later ones get aliases of it. A few aliases take turns, since an addition to memory
// must wait for the last one to the same place.
class Spreader {
 public:
  Spreader(int32_t size, std::vector<int32_t>& aliases)
      : uses_(size), first_alias_(size), aliases_(aliases) {}

  int32_t operator()(int32_t pdf) {
    const int32_t use = uses_[pdf]++ - kLongestSum;
    if (use < 0) return pdf;
    if (use % (kTurns * kLongestSum) == 0) {
      first_alias_[pdf] = static_cast<int32_t>(aliases_.size());
      aliases_.insert(aliases_.end(), kTurns, pdf);
    }
    return -1 - (first_alias_[pdf] + use % kTurns);
  }

 private:
  static constexpr int32_t kLongestSum = 256, kTurns = 4;

  std::vector<int32_t> uses_, first_alias_;
  std::vector<int32_t>& aliases_;
};

template <class T>
class TileGraphBuilder {
 public:
  TileGraphBuilder(const GroupedGraph& grouped, int32_t num_pdfs)
      : grouped_(grouped), spread_pdf_(num_pdfs, graph_.pdf_aliases) {
    graph_.num_states = (grouped.num_states() + kBlockRows - 1) / kBlockRows * kBlockRows;
    graph_.num_pdfs = num_pdfs;
    graph_.ends_anywhere = grouped.ends_anywhere;
  }

  TileGraph<T> build() && {
    add_matrix();
    add_states();
    add_spares();
    add_strays();
    graph_.entering = TileMatrix<T>(matrix_);
    return std::move(graph_);
  }

 private:
  using Arc = GroupedGraph::WeightedArc;

  int32_t num_columns() const { return graph_.junctions.end_slot(); }

  void add_matrix() {
    JunctionPlan plan = plan_junctions(grouped_, graph_.num_states, Range<T>::kLowestWeight);
    graph_.junctions = std::move(plan.junctions);
    std::vector<MatrixEntry> entries;
    for (const Arc& arc : grouped_.entering) {
      entries.push_back({arc.dst, plan.slots[arc.src], arc.weight});
    }
    for (const Twins twins : merge_twins(graph_.num_states, num_columns(), entries)) {
      graph_.junctions.twins.push_back(twins);
    }
    matrix_ = make_block_matrix(graph_.num_states, num_columns(), entries);

    // The states take the order of the matrix's rows, and the junctions stay where they are.
    std::vector<int32_t> numbers(num_columns());
    std::iota(numbers.begin(), numbers.end(), 0);
    for (int32_t number = 0; const int32_t row : matrix_.rows) numbers[row] = number++;
    for (auto& column : matrix_.columns) column.index = numbers[column.index];
    renumber_states(graph_.junctions, numbers);
    for (const int32_t slot : plan.slots) slots_.push_back(numbers[slot]);
  }

  void add_states() {
    std::vector<double> entered_weights(graph_.num_states);
    for (const Arc& arc : grouped_.entering) {
      entered_weights[arc.dst] += arc.weight * grouped_.fed_weight(arc.src);
    }
    const int32_t any_pdf = grouped_.states.front().enter_pdf;
    const GroupedGraph::State padding{any_pdf, any_pdf, 0, 0, 0, 0, 0};
    for (const int32_t row : matrix_.rows) {
      const auto& state = row < grouped_.num_states() ? grouped_.states[row] : padding;
      const int32_t enter_pdf = spread_pdf_(state.enter_pdf);
      const int32_t loop_pdf = state.loop_weight > 0 ? spread_pdf_(state.loop_pdf) : enter_pdf;
      graph_.states.push_back({.enter_pdf = enter_pdf,
                               .loop_pdf = loop_pdf,
                               .spare = 0,
                               .is_entered_by_strays = false,
                               .loop_weight = as_weight<T>(state.loop_weight),
                               .init = as_weight<T>(state.init),
                               .entered_init = as_weight<T>(state.entered_init),
                               .entered_weight = as_weight<T>(entered_weights[row])});
      graph_.start_weights.push_back(as_weight<T>(state.start_weight));
      graph_.final_weights.push_back(state.final_weight);
    }
  }

  // Points the matrix's columns at the spares of the states that have been overwritten by then.
  void add_spares() {
    const Spares spares = assign_spares(matrix_, num_columns());
    graph_.first_second_sum = spares.end_slot;
    graph_.settling = plan_settling(matrix_, num_columns(), spares);
    for (int32_t j = 0; j < graph_.num_states; ++j) graph_.states[j].spare = spares.of_state[j];
    for (int64_t b = 0; b < matrix_.num_blocks(); ++b) {
      for (int32_t c = matrix_.first_column[b]; c < matrix_.first_column[b + 1]; ++c) {
        matrix_.columns[c].index = spares.slot(matrix_.columns[c].index, b);
      }
    }
  }

  void add_strays() {
    graph_.strays_by_dst = strays_in_runs(&Arc::dst, &Arc::src);
    graph_.strays_by_src = strays_in_runs(&Arc::src, &Arc::dst);
    for (auto& arc : graph_.strays_by_dst.arcs) arc.pdf = spread_pdf_(arc.pdf);
    for (const Arc& arc : grouped_.strays) {
      graph_.states[slots_[arc.dst]].is_entered_by_strays = true;
      graph_.strays_leave_junctions |= arc.src >= grouped_.num_states();
    }
  }

  StrayRuns<T> strays_in_runs(int32_t Arc::* own, int32_t Arc::* other) const {
    std::vector<Arc> arcs = grouped_.strays;
    std::ranges::stable_sort(arcs, {}, [&](const Arc& arc) { return slots_[arc.*own]; });
    StrayRuns<T> strays;
    for (int32_t at = 0; const Arc& arc : arcs) {
      if (at == 0 || strays.runs.back().state != slots_[arc.*own]) {
        strays.runs.push_back({slots_[arc.*own], at, at, as_weight<T>(grouped_.init(arc.*own)),
                               as_weight<T>(grouped_.fed_weight(arc.*own))});
      }
      strays.arcs.push_back({slots_[arc.*other], arc.pdf, as_weight<T>(arc.weight),
                             as_weight<T>(grouped_.init(arc.src))});
      strays.runs.back().end = ++at;
    }
    return strays;
  }

  const GroupedGraph& grouped_;
  TileGraph<T> graph_;
  BlockMatrix matrix_;
  std::vector<int32_t> slots_;  // of each state and junction of the GroupedGraph
  Spreader spread_pdf_;
};

}  // namespace

template <class T>
const TileGraph<T>& tile_graph(const CompiledDenominator& denominator) {
  return std::get<BuiltOnce<TileGraph<T>>>(denominator.cpu_layouts).get([&] {
    return TileGraphBuilder<T>(denominator.grouped, denominator.num_pdfs).build();
  });
}

template const TileGraph<float>& tile_graph(const CompiledDenominator&);
template const TileGraph<double>& tile_graph(const CompiledDenominator&);

}  // namespace chaincore
